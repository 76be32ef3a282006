package decide

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The image holds no zone files.

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"trimtab.dev/trimtab/scaler/api/v1alpha1"
)

// schedule is in force when its latest start is later than its latest end.
//
// Both are worked out on the wall clock, written as UTC, where every day has 24
// hours. A start in the hour that spring skips has then passed as soon as the
// clock jumps over it.
type schedule struct {
	v1alpha1.Schedule
	start, end cron.Schedule
	zone       *time.Location
}

// scheduledFloor saves working the schedules out more than once a minute.
type scheduledFloor struct {
	policy *Policy
	minute int64
	floor  floor
}

func parseSchedule(path *field.Path, spec v1alpha1.Schedule) (s schedule, err error) {
	s.Schedule = spec
	if s.start, err = parseCron(spec.Start); err != nil {
		return s, field.Invalid(path.Child("start"), spec.Start, err.Error())
	}
	if s.end, err = parseCron(spec.End); err != nil {
		return s, field.Invalid(path.Child("end"), spec.End, err.Error())
	}
	if s.zone, err = time.LoadLocation(spec.TimeZone); err != nil || s.zone == time.Local {
		return s, field.Invalid(path.Child("timeZone"), spec.TimeZone, "must be an IANA time zone, such as Europe/Berlin")
	}
	return s, nil
}

func parseCron(text string) (cron.Schedule, error) {
	if strings.Contains(text, "=") {
		return nil, errors.New("the time zone belongs in timeZone")
	}
	parsed, err := cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(text)
	if err == nil && parsed.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, errors.New("no such day ever comes")
	}
	return parsed, err
}

// floorAt is minReplicas, or the highest schedule in force.
func (p *Policy) floorAt(now time.Time, h *History) floor {
	result := floor{replicas: *p.spec.MinReplicas, reason: ReasonTooFewReplicas}
	if len(p.schedules) == 0 {
		return result
	}
	minute := now.Unix() / 60
	if h.scheduled.policy == p && h.scheduled.minute == minute {
		return h.scheduled.floor
	}
	for i := range p.schedules {
		s := &p.schedules[i]
		if replicas := min(s.Replicas, p.spec.MaxReplicas); replicas > result.replicas && s.inForce(now) {
			result = floor{replicas, ReasonScheduled, s}
		}
	}
	h.scheduled = scheduledFloor{p, minute, result}
	return result
}

func (s *schedule) inForce(now time.Time) bool {
	wall := wallClock(now.In(s.zone))
	return latest(s.start, wall).After(latest(s.end, wall))
}

// wallClock is the furthest that the local clock has got. It stands still
// through the hour that autumn repeats, so that nothing starts or ends twice.
func wallClock(t time.Time) time.Time {
	shown := func(t time.Time) time.Time {
		_, offset := t.Zone()
		return t.UTC().Add(time.Duration(offset) * time.Second)
	}
	wall := shown(t)
	if change, _ := t.ZoneBounds(); !change.IsZero() {
		if before := shown(change.Add(-time.Second)); before.After(wall) {
			return before
		}
	}
	return wall
}

// latest is the last firing at or before t. The cron library only looks forward,
// so this looks ever further back; nine years cover any 29 February.
func latest(s cron.Schedule, t time.Time) (last time.Time) {
	for back := time.Hour; last.IsZero() && back < 2*9*365*24*time.Hour; back *= 2 {
		for next := s.Next(t.Add(-back)); !next.IsZero() && !next.After(t); next = s.Next(next) {
			last = next
		}
	}
	return last
}

func (s *schedule) String() string {
	if s.Name != "" {
		return fmt.Sprintf("schedule %q", s.Name)
	}
	return fmt.Sprintf("the schedule from %q to %q", s.Start, s.End)
}
