package demo

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Act is one part of the demo: what is done to the cluster, and what must follow.
type Act struct {
	Title string
	// Expect is what Trimtab is about to do, in words.
	Expect string

	// requests and jobs are the load, per second.
	requests, jobs int
	broken         bool
	// length is the least time for which it is shown.
	length time.Duration
	// judge says what the act's frames so far show, or what they lack.
	judge func([]Frame) (string, error)
}

// Script is what the demo plays.
var Script = []Act{
	{
		Title:    "Light load",
		Expect:   "web scales on two metrics of its pods, worker on the length of a queue.",
		requests: 30, jobs: 7, length: 6 * time.Second, judge: judgeHealthy,
	},
	{
		Title:    "Load rises",
		Expect:   "Both should scale up.",
		requests: 90, jobs: 27, length: 16 * time.Second, judge: judgeRise,
	},
	{
		Title:    "A metric breaks while load falls",
		Expect:   "web loses open_requests, so it should hold. worker is free to shrink.",
		requests: 30, jobs: 7, broken: true, length: 20 * time.Second, judge: judgeHold,
	},
	{
		Title:    "Load rises with the metric still broken",
		Expect:   "web should scale up on its healthy metric.",
		requests: 170, jobs: 7, broken: true, length: 15 * time.Second, judge: judgeRiseWhileBroken,
	},
	{
		Title:    "The metric returns and load falls",
		Expect:   "web should scale down once its 8s window has passed.",
		requests: 30, jobs: 7, length: 20 * time.Second, judge: judgeRecovery,
	},
}

const (
	// lightSize is the replicas that light load needs, and busySize the fewest
	// that count as an answer to the first rise.
	lightSize, busySize = 2, 4
	// proofOfHold outlasts the scale-down window, which would hold replicas too.
	proofOfHold = 10 * time.Second
)

func judgeHealthy(frames []Frame) (string, error) {
	now := frames[len(frames)-1]
	for _, w := range now.Workloads() {
		if !w.healthy() {
			return "", fmt.Errorf("%s has no decision on healthy metrics", w.Name)
		}
		// Jobs that queued up during the start can make worker grow for a while.
		if w.Replicas != lightSize {
			return "", fmt.Errorf("%s did not settle at %d: it is at %d", w.Name, lightSize, w.Replicas)
		}
	}
	return fmt.Sprintf("every metric was read, with web at %d and worker at %d", now.Web.Replicas, now.Worker.Replicas), nil
}

func judgeRise(frames []Frame) (string, error) {
	first, now := frames[0], frames[len(frames)-1]
	for i, w := range now.Workloads() {
		if before := first.Workloads()[i].Replicas; w.Ready < busySize || w.Replicas <= before {
			return "", fmt.Errorf("%s did not scale up: it went from %d to %d, with %d ready", w.Name, before, w.Replicas, w.Ready)
		}
	}
	return fmt.Sprintf("web grew from %d to %d, worker from %d to %d",
		first.Web.Replicas, now.Web.Replicas, first.Worker.Replicas, now.Worker.Replicas), nil
}

func judgeHold(frames []Frame) (string, error) {
	first, now := frames[0], frames[len(frames)-1]
	frames, err := whileBroken(frames)
	if err != nil {
		return "", err
	}
	var tempted time.Duration
	for i, frame := range frames[1:] {
		if asked := frame.Web.asked(); asked > 0 && asked < frame.Web.Replicas {
			tempted += frame.Elapsed - frames[i].Elapsed
		}
	}
	switch {
	case tempted < proofOfHold:
		return "", fmt.Errorf("web's healthy metric asked for fewer replicas for only %s", tempted.Round(time.Second))
	case now.Worker.Replicas >= first.Worker.Replicas:
		return "", fmt.Errorf("worker did not scale down: it went from %d to %d", first.Worker.Replicas, now.Worker.Replicas)
	}
	return fmt.Sprintf("web held at %d on %s, though its healthy metric asked for %d",
		now.Web.Replicas, now.Web.Failure(), now.Web.asked()), nil
}

func judgeRiseWhileBroken(frames []Frame) (string, error) {
	frames, err := whileBroken(frames)
	if err != nil {
		return "", err
	}
	before, now := frames[0].Web, frames[len(frames)-1].Web
	if now.Ready <= before.Replicas {
		return "", fmt.Errorf("web did not scale up: it went from %d to %d, with %d ready", before.Replicas, now.Replicas, now.Ready)
	}
	return fmt.Sprintf("web grew from %d to %d on its healthy metric alone", before.Replicas, now.Replicas), nil
}

func judgeRecovery(frames []Frame) (string, error) {
	before, now := frames[0].Web, frames[len(frames)-1].Web
	switch {
	case !now.healthy():
		return "", errors.New("web's metrics did not recover")
	case now.Replicas > lightSize || now.Replicas >= before.Replicas:
		return "", fmt.Errorf("web did not scale down to %d: it went from %d to %d", lightSize, before.Replicas, now.Replicas)
	}
	return fmt.Sprintf("web shrank from %d to %d", before.Replicas, now.Replicas), nil
}

// whileBroken returns the frames since web first reported a failure. In them
// the failure must last, and web must never shrink.
func whileBroken(frames []Frame) ([]Frame, error) {
	start := slices.IndexFunc(frames, func(f Frame) bool { return f.Web.Failure() != "" })
	if start < 0 {
		return nil, errors.New("web never reported the broken metric")
	}
	frames = frames[start:]
	for i, frame := range frames[1:] {
		switch before := frames[i].Web.Replicas; {
		case frame.Web.Replicas < before:
			return nil, fmt.Errorf("web shrank from %d to %d while a metric was broken", before, frame.Web.Replicas)
		case frame.Web.Failure() == "":
			return nil, errors.New("web took the broken metric for healthy")
		}
	}
	return frames, nil
}
