package drills

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
)

const maxReplyBytes = 2 << 20

// A fault rewrites the body of a reply from Prometheus.
type fault func(body []byte) []byte

// Where a faulty reply has values they are 1, which would scale every workload
// down if it were believed.
var sampleValue = regexp.MustCompile(`("value":\[[0-9.]+,)"[^"]*"`)

func withValues(body []byte, value string) []byte {
	return sampleValue.ReplaceAll(body, []byte(`$1"`+value+`"`))
}

func slow(body []byte) []byte {
	time.Sleep(time.Second)
	return body
}

func partial(body []byte) []byte {
	return bytes.Replace(withValues(body, "1"), []byte("{"), []byte(`{"warnings":["no StoreAPIs matched for this query"],`), 1)
}

func oversized(body []byte) []byte {
	return append(bytes.Repeat([]byte(" "), maxReplyBytes), withValues(body, "1")...)
}

// garbage gives each kind of nonsense in turn, always with status 200.
func garbage() fault {
	var turn atomic.Int64
	return func(body []byte) []byte {
		low := withValues(body, "1")
		kinds := [][]byte{
			[]byte("<html><body>Please sign in</body></html>"),
			nil,
			[]byte(`{"status":"success"}`),
			low[:len(low)-3],
			withValues(body, "NaN"),
			withValues(body, "one"),
		}
		return kinds[turn.Add(1)%int64(len(kinds))]
	}
}

// faultyProxy stands between the servers and Prometheus, for the faults that
// Prometheus itself cannot be made to show.
type faultyProxy struct {
	url   string
	fault atomic.Pointer[fault]
}

func newFaultyProxy(t *testing.T, prometheus string) *faultyProxy {
	t.Helper()
	target, err := url.Parse(prometheus)
	if err != nil {
		t.Fatal(err)
	}
	p := &faultyProxy{}
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Accept-Encoding")
		},
		ModifyResponse: p.rewrite,
		// Hang up, as the Service of a dead Prometheus would.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ErrorLog:     log.New(io.Discard, "", 0),
	})
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *faultyProxy) rewrite(reply *http.Response) error {
	current := p.fault.Load()
	if current == nil {
		return nil
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return err
	}
	body = (*current)(body)
	reply.Body = io.NopCloser(bytes.NewReader(body))
	reply.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return nil
}
