package controlplane

import (
	"errors"
	"strings"
	"testing"
)

func TestProcessCanBeStoppedAndStartedAgain(t *testing.T) {
	p := &Process{Path: "sh", Args: []string{"-c", `trap 'echo drained; exit 0' TERM; echo up; while :; do sleep 0.05; done`}}
	runs := 1
	p.Ready = func() error {
		if strings.Count(p.Log(), "up") < runs {
			return errors.New("not up")
		}
		return nil
	}
	Run(t, p)

	runs++
	p.Restart(t)
	p.Freeze()
	if err := p.Stop(); err != nil {
		t.Errorf("Stop() = %v", err)
	}
	if got, want := p.Log(), "up\nup\ndrained\n"; got != want || p.Running() {
		t.Errorf("log = %q, running = %t; want %q from an ended program", got, p.Running(), want)
	}
}
