package scrub

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	req := httptest.NewRequest(http.MethodGet, "/api?query=sum(orders)&key=a%2Fb%2Fc%2Fd&dedup=false", nil)
	req.Header.Set("Authorization", "Bearer abcdefghijklmnopqrstuvwxyz")
	for text, want := range map[string]string{
		"bad query sum(orders), dedup false":         "bad query sum(orders), dedup false",
		"token abcdefghijklmnopqrstuvwxyz expired":   "token [redacted] expired",
		"token abcdefghijklmn... expired":            "token [redacted]... expired",
		"key a/b/c/d or a%2Fb%2Fc%2Fd":               "key [redacted] or [redacted]",
		`Get "https://u:p@host/path?k=v": no`:        `Get "https://host/path": no`,
		"one\r\n\ttwo\x1b[2J\u202ethree \xff":        "one two [2J three ?",
		"first" + strings.Repeat("é", 1000) + "last": "first" + strings.Repeat("é", 195) + " … " + strings.Repeat("é", 196) + "last",
	} {
		if got := Text(text, req); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}
