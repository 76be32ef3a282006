package main

import (
	"fmt"
	"io"
	"strings"
)

// progress shows how far a long task has got: as a bar on a terminal, and as a
// line for each quarter in a log.
type progress struct {
	out      io.Writer
	task     string
	terminal bool
	shown    int // percent
}

func newProgress(out io.Writer, task string) *progress {
	return &progress{out: out, task: task, terminal: isTerminal(out)}
}

func (p *progress) show(share float64) {
	const width, quarter = 30, 25
	percent := int(share * 100)
	switch filled := int(share * width); {
	case p.terminal && percent != p.shown:
		fmt.Fprintf(p.out, "\r%s %s%s %d%%", p.task, strings.Repeat("█", filled), strings.Repeat("░", width-filled), percent)
	case !p.terminal && percent/quarter > p.shown/quarter:
		fmt.Fprintf(p.out, "%s: %d%%\n", p.task, percent)
	}
	p.shown = percent
}

// showIfWatched is show for a task that is not worth lines in a log.
func (p *progress) showIfWatched(share float64) {
	if p.terminal {
		p.show(share)
	}
}

// finish wipes the bar.
func (p *progress) finish() {
	if p.terminal {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
