package failure

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
)

func TestFrom(t *testing.T) {
	for want, err := range map[Kind]error{
		NoData:   fmt.Errorf("reading: %w", New(NoData, "nothing")),
		Timeout:  fmt.Errorf("reading: %w", context.DeadlineExceeded),
		Internal: io.EOF,
	} {
		if got := From(err).Kind; got != want {
			t.Errorf("From(%v) is %s, want %s", err, got, want)
		}
	}
	if err := New(Unavailable, "reading: %w", io.EOF); !errors.Is(err, io.EOF) || err.Error() != "BackendUnavailable: reading: EOF" {
		t.Errorf("the cause is lost in %v", err)
	}
}

func TestKindsCanBeToldApart(t *testing.T) {
	owners := map[string]Kind{}
	for kind := range kinds {
		if other, taken := owners[kind.Label()]; taken {
			t.Errorf("%s and %s share a label", kind, other)
		}
		owners[kind.Label()] = kind
	}
}

func TestAnOutageIsAlwaysAServerError(t *testing.T) {
	for _, kind := range []Kind{Partial, Unavailable, Timeout, Throttled, Denied, BadReply} {
		if kind.HTTPStatus() < http.StatusInternalServerError {
			t.Errorf("%s is a %d", kind, kind.HTTPStatus())
		}
	}
}
