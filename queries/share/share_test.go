package share

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/prometheus/model/labels"

	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/queries/prometheus"
	"trimtab.dev/trimtab/test/sandbox/promserver"
)

const perPod = `sum by (pod) (load{MATCHERS})`

// fleet has in each namespace workloads of one pod, whose names repeat from
// one namespace to the next. A pod's load is its place in the list.
func fleet(namespaces, workloads int) (asks []Ask, samples []promserver.Sample) {
	for i := range namespaces * workloads {
		ask := pods(fmt.Sprint("team-", i/workloads), fmt.Sprint("web-", i%workloads))
		samples = append(samples, gauge(fmt.Sprintf("load{namespace=%q,pod=%q}", ask.Namespace, ask.Names[0]), float64(i)))
		asks = append(asks, ask)
	}
	return asks, samples
}

// round asks for each workload of a fleet once over 15 s, and checks its value.
func round(t *testing.T, reader *Reader, advance func(time.Duration), source *Source, asks []Ask) {
	t.Helper()
	for i, ask := range asks {
		want := []prometheus.Sample{{Labels: map[string]string{"pod": ask.Names[0]}, Value: float64(i)}}
		if diff := cmp.Diff(want, mustRead(t, reader, source, ask).Samples); diff != "" {
			t.Fatalf("%s/%s: %s", ask.Namespace, ask.Names, diff)
		}
		advance(15 * time.Second / time.Duration(len(asks)))
	}
}

func TestAFleetCostsOneQueryPerFreshness(t *testing.T) {
	asks, samples := fleet(50, 20)
	backend := newReferee(t, samples...)
	source := template(backend, perPod)
	reader, advance := newReader()
	round(t, reader, advance, source, asks)
	advance(freshness)
	backend.asked()
	round(t, reader, advance, source, asks)
	if got := len(backend.asked()); got != 3 {
		t.Errorf("got %d queries for 15 s, want 3", got)
	}
}

func TestWideningFollowsRecentDemand(t *testing.T) {
	asks, samples := fleet(4, 3)
	backend := newReferee(t, samples...)
	source := template(backend, perPod)
	reader, advance := newReader()
	steadyQuery := func(asks []Ask) string {
		for range 2 * memory / (15 * time.Second) {
			round(t, reader, advance, source, asks)
		}
		queries := backend.asked()
		return queries[len(queries)-1]
	}
	for _, test := range []struct {
		workloads int
		want      string
	}{
		{9, `sum by (pod, namespace) (load{namespace=~"team-0|team-1|team-2",pod=~"web-0|web-1|web-2"})`},
		{6, `sum by (pod, namespace) (load{namespace=~"team-0|team-1",pod=~"web-0|web-1|web-2"})`},
		{3, `sum by (pod) (load{namespace="team-0",pod="web-2"})`},
	} {
		if got := steadyQuery(asks[:test.workloads]); got != test.want {
			t.Errorf("%d workloads:\n got %s\nwant %s", test.workloads, got, test.want)
		}
	}
}

func TestANewPodIsReadAtOnceWithoutRereadingTheFleet(t *testing.T) {
	asks, samples := fleet(2, 3)
	backend := newReferee(t, append(samples, gauge(`load{namespace="team-0",pod="new"}`, 7))...)
	source := template(backend, perPod)
	reader, advance := newReader()
	round(t, reader, advance, source, asks)
	advance(freshness)
	mustRead(t, reader, source, asks[0])
	backend.asked()

	answer := mustRead(t, reader, source, pods("team-0", "new"))
	if len(answer.Samples) != 1 || !cmp.Equal(backend.asked(), answer.Queries) {
		t.Errorf("got %+v, want one sample from the request's own query", answer)
	}
}

func TestOneTeamsDuplicateSeriesFailOnlyThatTeam(t *testing.T) {
	asks, samples := fleet(3, 6)
	for _, ask := range asks {
		samples = append(samples, gauge(fmt.Sprintf("owner{namespace=%q,pod=%q}", ask.Namespace, ask.Names[0]), 1))
	}
	backend := newReferee(t, append(samples, gauge(`owner{namespace="team-2",pod="web-5",copy="2"}`, 1))...)
	source := template(backend, `load{MATCHERS} * on (pod) owner{MATCHERS}`)
	reader, advance := newReader()
	healthy, broken := asks[:len(asks)-1], asks[len(asks)-1]
	for range 3 {
		round(t, reader, advance, source, healthy)
		if _, err := reader.Read(t.Context(), source, broken); !failure.Is(err, failure.QueryFailed) {
			t.Fatalf("the workload with duplicates got %v, want QueryFailed", err)
		}
	}
	advance(freshness)
	backend.asked()
	round(t, reader, func(time.Duration) {}, source, asks[:12])
	if got := backend.asked(); len(got) != 2 {
		t.Errorf("two healthy namespaces took these queries, want one each:\n%s", strings.Join(got, "\n"))
	}
}

// stub stands in for a backend that is slow or failing.
type stub struct {
	delay   time.Duration
	err     error
	partial *failure.Error
	queries atomic.Int32
}

func (s *stub) Query(ctx context.Context, _ string) (prometheus.Answer, error) {
	s.queries.Add(1)
	answer := prometheus.Answer{Time: time.Now(), Partial: s.partial}
	select {
	case <-time.After(s.delay):
		return answer, s.err
	case <-ctx.Done():
		return prometheus.Answer{}, ctx.Err()
	}
}

// ownAndShared runs a test in fake time, for a lone request and one of a crowd.
func ownAndShared(t *testing.T, test func(*testing.T, *Reader, *Source, *stub)) {
	for name, workloads := range map[string]int{"own": 1, "shared": crowd} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				backend := &stub{}
				reader, source := New(freshness), template(backend, perPod)
				for i := range workloads {
					mustRead(t, reader, source, pods("shop", fmt.Sprint("web-", i)))
				}
				time.Sleep(freshness)
				backend.queries.Store(0)
				test(t, reader, source, backend)
			})
		})
	}
}

func TestReuseKeepsTheTimestampAndHidesNoOutagePastTheFreshness(t *testing.T) {
	ownAndShared(t, func(t *testing.T, reader *Reader, source *Source, backend *stub) {
		ask, sent := pods("shop", "web-0"), time.Now()
		backend.delay = time.Second
		mustRead(t, reader, source, ask)
		backend.delay, backend.err = 0, failure.New(failure.Unavailable, "down")

		time.Sleep(time.Until(sent.Add(freshness - time.Millisecond)))
		if got := mustRead(t, reader, source, ask).Time; !got.Equal(sent) {
			t.Errorf("a reused answer is dated %s, want %s", got, sent)
		}
		time.Sleep(time.Millisecond)
		if answer, err := reader.Read(t.Context(), source, ask); !failure.Is(err, failure.Unavailable) || len(answer.Queries) != 1 {
			t.Errorf("got %v and queries %q, want the outage and the query", err, answer.Queries)
		}
		backend.err = nil
		mustRead(t, reader, source, ask)
		if got := backend.queries.Load(); got != 3 {
			t.Errorf("got %d queries, want 3: an outage is neither split nor remembered", got)
		}
	})
}

func TestACallersShorterFreshnessWins(t *testing.T) {
	ownAndShared(t, func(t *testing.T, reader *Reader, source *Source, _ *stub) {
		ask := pods("shop", "web-0")
		ask.Freshness = time.Second
		for range 3 {
			if got := mustRead(t, reader, source, ask).Time; !got.Equal(time.Now()) {
				t.Errorf("got a reading %s old", time.Since(got))
			}
			time.Sleep(ask.Freshness)
		}
	})
}

func TestOneCallersCancellationDoesNotFailTheOthers(t *testing.T) {
	ownAndShared(t, func(t *testing.T, reader *Reader, source *Source, backend *stub) {
		backend.delay = time.Second
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := reader.Read(impatient, source, pods("shop", "web-0")); !failure.Is(err, failure.Timeout) {
			t.Errorf("the impatient caller got %v, want Timeout", err)
		}
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() {
				if _, err := reader.Read(t.Context(), source, pods("shop", "web-0")); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
		if got := backend.queries.Load(); got != 1 {
			t.Errorf("got %d queries, want 1", got)
		}
	})
}

func TestAPartialAnswerStaysPartial(t *testing.T) {
	ownAndShared(t, func(t *testing.T, reader *Reader, source *Source, backend *stub) {
		backend.partial = failure.New(failure.Partial, "a store is down")
		for range 2 {
			if mustRead(t, reader, source, pods("shop", "web-0")).Partial == nil {
				t.Error("the answer is not marked partial")
			}
		}
	})
}

func TestASlowSharedQueryGivesWayAndIsTriedAgain(t *testing.T) {
	asks, samples := fleet(crowd, 1)
	slow := &slowWhenWide{referee: newReferee(t, samples...), slow: true}
	source := template(slow, perPod)
	reader, advance := newReader()
	round(t, reader, advance, source, asks[:crowd-1])
	if _, err := reader.Read(t.Context(), source, asks[crowd-1]); !failure.Is(err, failure.Timeout) {
		t.Fatalf("got %v, want Timeout", err)
	}
	round(t, reader, advance, source, asks)

	slow.slow = false
	for range splitFor / (15 * time.Second) {
		slow.asked()
		round(t, reader, advance, source, asks)
	}
	if got := slow.asked(); len(got) >= crowd {
		t.Errorf("still not shared: %q", got)
	}
}

type slowWhenWide struct {
	*referee
	slow bool
}

func (b *slowWhenWide) Query(ctx context.Context, text string) (prometheus.Answer, error) {
	if b.slow && strings.Contains(text, "namespace=~") {
		return prometheus.Answer{}, failure.New(failure.Timeout, "too much to read")
	}
	return b.referee.Query(ctx, text)
}

func TestZeroFreshnessAndOpaqueRulesSendEachRequestsOwnQuery(t *testing.T) {
	asks, samples := fleet(2, 5)
	backend := newReferee(t, samples...)
	opaque := template(backend, perPod)
	opaque.Opaque = true
	reader, advance := newReader()
	for reader, source := range map[*Reader]*Source{New(0): template(backend, perPod), reader: opaque} {
		round(t, reader, advance, source, asks)
		round(t, reader, advance, source, asks)
		if got := backend.asked(); len(got) != 2*len(asks) || strings.Contains(strings.Join(got, ""), "=~") {
			t.Errorf("got queries %q, want each request's own", got)
		}
	}
}

func TestMemoryIsBoundedWhateverTheSelectors(t *testing.T) {
	reader, _ := newReader()
	reader.results.limit = 100 * entryBytes
	source := template(&stub{}, perPod)
	var ask Ask
	for i := range 3 * maxPools {
		unique := fmt.Sprint("x", i)
		for _, selector := range []*labels.Matcher{oneOf(unique, "a"), oneOf("a", unique, "b"), oneOf("a", unique)} {
			ask = pods(unique, unique)
			ask.Selector = []*labels.Matcher{selector}
			mustRead(t, reader, source, ask)
		}
	}
	if pools, results := reader.pools.Len(), len(reader.results.entries); pools > maxPools || results > 100 {
		t.Errorf("got %d pools and %d results", pools, results)
	}
	for _, demand := range reader.pool(source, ask.shape(acrossNamespaces)).demand {
		if len(demand.asked) != maxValues {
			t.Errorf("%d values of a key are remembered, want %d", len(demand.asked), maxValues)
		}
	}
}

func TestAResultTooLargeToKeepIsNotFetchedForEveryRequest(t *testing.T) {
	asks, samples := fleet(10, 10)
	backend := newReferee(t, samples...)
	source := template(backend, perPod)
	reader, advance := newReader()
	round(t, reader, advance, source, asks)
	advance(freshness)
	backend.asked()
	reader.results.limit = len(asks) * sampleBytes
	round(t, reader, advance, source, asks)
	if got := strings.Count(strings.Join(backend.asked(), ""), "namespace=~"); got != 1 {
		t.Errorf("the whole fleet was read %d times, want 1", got)
	}
}

func TestExplain(t *testing.T) {
	for text, want := range map[string]string{
		perPod:                `<nil>`,
		`sum(load{MATCHERS})`: `sum(load{…}): it combines series that differ in the label pod`,
		`sum by (pod) (a{MATCHERS}) / b{MATCHERS}`: `sum by (pod) (a{…}) / b{…}: only one side keeps the label namespace (it is still shared within each namespace)`,
	} {
		if got := fmt.Sprint(Explain(template(nil, text), pods("shop", "web"))); got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}
