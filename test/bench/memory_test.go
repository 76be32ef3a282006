package bench

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"trimtab.dev/trimtab/test/controlplane"
)

// uncache drops a program's file from the page cache. How much of a cached file
// counts as resident depends on how it was written, by 10 MB or more.
func uncache(b *testing.B, path string) {
	_, err := controlplane.Output(exec.Command("sh", "-c", `sync "$0" && dd if="$0" iflag=nocache count=0`, path))
	must(b, err)
}

// kibibytes reads a field of /proc/PID/status.
func kibibytes(pid int, field string) (size int64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err == nil {
		_, rest, _ := strings.Cut(string(status), field+":")
		_, err = fmt.Sscan(rest, &size)
	}
	return size, err
}

// sampleMemory returns when the process has ended.
func (s server) sampleMemory() {
	for pid, tick := s.PID(), time.Tick(50*time.Millisecond); ; <-tick {
		size, err := kibibytes(pid, "RssAnon")
		if err != nil {
			return
		}
		s.peakAnonymous.Store(max(s.peakAnonymous.Load(), size))
	}
}

// reportMemory gives the most resident memory so far, and the most that was not
// pages of the program's file, which the kernel can drop and read again.
func (s server) reportMemory(b *testing.B, subject string) (peak *measure) {
	const megabytes = 1024 / 1e6
	resident, err := kibibytes(s.PID(), "VmHWM")
	must(b, err)
	results.add(subject+": peak memory less the program's file (MB)", s.name, float64(s.peakAnonymous.Load())*megabytes)
	return results.add(subject+": peak memory (MB)", s.name, float64(resident)*megabytes)
}
