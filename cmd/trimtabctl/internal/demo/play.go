// Package demo plays Trimtab's main job in the sandbox, and judges from the
// cluster's own objects whether it was done.
package demo

import (
	"context"
	"time"
)

// overtime is how long past its length an act may take on a busy machine.
const overtime = 45 * time.Second

// Audience is shown the demo as it happens.
type Audience interface {
	// Begin announces the act at that index of the Script.
	Begin(index int) error
	Show(Frame) error
}

// Verdict is how an act went.
type Verdict struct {
	Act    Act
	Passed bool
	// Saw is what happened, in words.
	Saw string
}

// Scene is the cluster that the demo acts on.
type Scene interface {
	// Set applies the act's load and faults.
	Set(ctx context.Context, act Act) error
	// Next waits for the next frame.
	Next(ctx context.Context) (Frame, error)
}

// Play returns a verdict for each act up to the first that fails, as the later
// ones build on it. An error means that the demo could not go on.
func Play(ctx context.Context, scene Scene, audience Audience) ([]Verdict, error) {
	var verdicts []Verdict
	for i, act := range Script {
		if err := audience.Begin(i); err != nil {
			return verdicts, err
		}
		verdict, err := playAct(ctx, scene, act, audience)
		if err != nil {
			return verdicts, err
		}
		if verdicts = append(verdicts, verdict); !verdict.Passed {
			break
		}
	}
	return verdicts, nil
}

func playAct(ctx context.Context, scene Scene, act Act, audience Audience) (Verdict, error) {
	if err := scene.Set(ctx, act); err != nil {
		return Verdict{}, err
	}
	var frames []Frame
	for {
		frame, err := scene.Next(ctx)
		if err != nil {
			return Verdict{}, err
		}
		if err := audience.Show(frame); err != nil {
			return Verdict{}, err
		}
		frames = append(frames, frame)
		played := frame.Elapsed - frames[0].Elapsed
		verdict := act.verdict(frames)
		if (played >= act.length && verdict.Passed && frame.explained()) || played >= act.length+overtime {
			return verdict, nil
		}
	}
}

func (a Act) verdict(frames []Frame) Verdict {
	saw, lack := a.judge(frames)
	if lack != nil {
		saw = lack.Error()
	}
	return Verdict{Act: a, Passed: lack == nil, Saw: saw}
}
