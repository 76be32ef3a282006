// Package scrub makes what another server said fit to show to API callers.
package scrub

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	redacted = "[redacted]"
	// Shorter values, such as "false" or a tenant called "shop", are too
	// likely to be ordinary words of the message.
	minSecretLength = 6
	maxDetailRunes  = 400
)

var (
	// Any other header or parameter came from a config, and may be a secret.
	publicHeaders    = []string{"Accept", "Accept-Encoding", "Content-Type", "User-Agent"}
	publicParameters = []string{"query", "match[]", "start", "end", "step", "timeout", "labelSelector", "metricLabelSelector"}

	urlInText = regexp.MustCompile(`https?://[^\s"'<>]+`)
	// tokenLike finds the pieces of a secret that was echoed cut short.
	tokenLike = regexp.MustCompile(`[A-Za-z0-9_+/-]{12,}`)
)

// URL is u without its user, password and parameters.
func URL(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// Text returns one short line, without control characters or the credentials
// that req, if any, carried.
func Text(text string, req *http.Request) string {
	text = urlInText.ReplaceAllStringFunc(text, func(found string) string {
		if u, err := url.Parse(found); err == nil {
			return URL(u)
		}
		return redacted
	})
	for _, secret := range secretsOf(req) {
		text = strings.NewReplacer(secret, redacted, url.QueryEscape(secret), redacted).Replace(text)
		text = tokenLike.ReplaceAllStringFunc(text, func(word string) string {
			if strings.Contains(secret, word) {
				return redacted
			}
			return word
		})
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return unicode.IsSpace(r) || !unicode.IsPrint(r)
	})
	return shorten(strings.Join(words, " "))
}

// shorten cuts out the middle, since servers put the cause first or last.
func shorten(text string) string {
	runes := []rune(text)
	if len(runes) <= maxDetailRunes {
		return text
	}
	return string(runes[:maxDetailRunes/2]) + " … " + string(runes[len(runes)-maxDetailRunes/2:])
}

// secretsOf lists, longest first, all that the config put into req.
func secretsOf(req *http.Request) []string {
	if req == nil {
		return nil
	}
	var values []string
	for name, sent := range req.Header {
		if !slices.Contains(publicHeaders, name) {
			values = append(values, sent...)
		}
	}
	if _, token, ok := strings.Cut(req.Header.Get("Authorization"), " "); ok {
		values = append(values, token)
	}
	for name, sent := range req.URL.Query() {
		if !slices.Contains(publicParameters, name) {
			values = append(values, sent...)
		}
	}
	values = slices.DeleteFunc(values, func(value string) bool { return len(value) < minSecretLength })
	if _, password, _ := req.BasicAuth(); password != "" {
		values = append(values, password)
	}
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	return values
}
