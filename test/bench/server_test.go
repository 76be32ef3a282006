package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"trimtab.dev/trimtab/test/controlplane"
)

// server is one of the programs under comparison.
type server struct {
	*controlplane.Adapter
	name string
	// peakAnonymous is in KiB. The kernel keeps no such figure, so it is sampled.
	peakAnonymous *atomic.Int64
}

func startServer(b *testing.B, cluster *controlplane.Cluster, name, config string, args ...string) server {
	options := controlplane.AdapterOptions{Config: config, Args: args, Binary: controlplane.Build(b, "trimtab")}
	switch {
	case name == trimtab:
	case *peerPath == "":
		options.Args = append(options.Args, "--metrics-freshness=0")
	default:
		// At its default, its own rate limit holds it to 5 requests a second.
		options.Binary, options.Args = *peerPath, append(options.Args, "--client-qps=5000", "--client-burst=5000")
	}
	uncache(b, options.Binary)
	s := server{cluster.StartAdapter(b, options), name, &atomic.Int64{}}
	go s.sampleMemory()
	return s
}

func programs() []string { return []string{baseline(), trimtab} }

// cpuTime is what a process has used so far. The scheduler's own count is exact,
// where that in /proc/PID/stat goes in steps of 10 ms.
func cpuTime(b *testing.B, process *controlplane.Process) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", process.PID()))
	if len(threads) == 0 {
		b.Fatal("measuring CPU time needs Linux's /proc/PID/task/*/schedstat")
	}
	for _, file := range threads {
		text, _ := os.ReadFile(file) // A thread may have ended.
		field, _, _ := bytes.Cut(text, []byte(" "))
		nanoseconds, _ := strconv.ParseInt(string(field), 10, 64)
		total += time.Duration(nanoseconds)
	}
	return total
}

// profile records Trimtab's CPU for a while from now, then its heap, if asked to.
func (s server) profile(b *testing.B, name string, length time.Duration) (wait func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if *profilesDir == "" || s.name != trimtab {
			return
		}
		for _, kind := range []string{fmt.Sprint("profile?seconds=", int(length.Seconds())), "heap?gc=1"} {
			profile, err := s.Get("/debug/pprof/" + kind)
			if err == nil {
				kind, _, _ = strings.Cut(kind, "?")
				err = os.WriteFile(filepath.Join(*profilesDir, name+"."+kind), profile, 0o644)
			}
			if err != nil {
				b.Error(err)
			}
		}
	}()
	return func() { <-done }
}
