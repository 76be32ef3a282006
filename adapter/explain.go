package adapter

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"

	"trimtab.dev/trimtab/internal/explained"
)

// Explaining answers a read of a metric with ?explain=true by serving it as
// usual, and wrapping the answer in an account of what happened. It belongs
// behind authorization: the right to read a metric is then the right to have
// it explained, and no other is needed or granted.
func Explaining(apis http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !wantsExplanation(r) {
			apis.ServeHTTP(w, r)
			return
		}
		answer := &heldAnswer{header: http.Header{}, code: http.StatusOK}
		reads := explained.Collect(r.Context(), func(ctx context.Context) {
			plain := r.Clone(ctx)
			plain.Header.Set("Accept", "application/json")
			plain.Header.Del("Accept-Encoding")
			apis.ServeHTTP(answer, plain)
		})
		explanation := explained.Explanation{Kind: explained.Kind, Code: answer.code, Reads: reads}
		if json.Valid(answer.Bytes()) {
			explanation.Answer = answer.Bytes()
		}
		responsewriters.WriteRawJSON(http.StatusOK, explanation, w)
	})
}

func wantsExplanation(r *http.Request) bool {
	if !strings.Contains(r.URL.RawQuery, explained.Parameter) || r.URL.Query().Get(explained.Parameter) != "true" {
		return false
	}
	info, ok := request.RequestInfoFrom(r.Context())
	return ok && info.IsResourceRequest && (info.Verb == "get" || info.Verb == "list")
}

// heldAnswer is a response that is kept instead of sent.
type heldAnswer struct {
	bytes.Buffer
	header http.Header
	code   int
}

func (h *heldAnswer) Header() http.Header  { return h.header }
func (h *heldAnswer) WriteHeader(code int) { h.code = code }
