// Package identity spares the server from verifying one client certificate on
// every request, which would take a quarter of its time.
package identity

import (
	"crypto/tls"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
)

const (
	// trustFor is how late an expiry or a change of authorities may take effect.
	// The library keeps the review of a token ten times as long.
	trustFor = time.Second
	// No more identities are kept, and none with longer headers, in bytes.
	maxIdentities, maxClaimBytes = 1024, 4 << 10
)

// caller is all that the authenticator looks at in a request without a token.
type caller struct {
	// connection is one pointer for as long as the connection lasts.
	connection *tls.ConnectionState
	claims     string
}

type memory struct {
	next authenticator.Request
	// proxy names the headers in which kube-apiserver says whom it acts for.
	proxy *authenticatorfactory.RequestHeaderConfig
	known *cache.LRUExpireCache
}

// Remember reuses next's acceptance of a client certificate for the requests on
// the same connection that claim the same identity. proxy may be nil.
func Remember(next authenticator.Request, proxy *authenticatorfactory.RequestHeaderConfig, clock cache.Clock) authenticator.Request {
	return &memory{next: next, proxy: proxy, known: cache.NewLRUExpireCacheWithClock(maxIdentities, clock)}
}

func (m *memory) AuthenticateRequest(r *http.Request) (*authenticator.Response, bool, error) {
	key := caller{connection: r.TLS, claims: m.claims(r.Header)}
	if r.TLS == nil || len(r.TLS.PeerCertificates) == 0 || mayHoldToken(r.Header) || len(key.claims) > maxClaimBytes {
		return m.next.AuthenticateRequest(r)
	}
	known, _ := m.known.Get(key)
	if response, ok := known.(*authenticator.Response); ok {
		return response, true, nil
	}
	response, ok, err := m.next.AuthenticateRequest(r)
	if ok && err == nil {
		m.known.Add(key, response, trustFor)
	}
	return response, ok, err
}

func mayHoldToken(header http.Header) bool {
	return header["Authorization"] != nil || header["Sec-Websocket-Protocol"] != nil
}

// claims writes out the proxy's headers. No header can hold a line break or NUL.
func (m *memory) claims(header http.Header) string {
	if m.proxy == nil {
		return ""
	}
	prefixes := slices.Concat(m.proxy.UsernameHeaders.Value(), m.proxy.UIDHeaders.Value(), m.proxy.GroupHeaders.Value(), m.proxy.ExtraHeaderPrefixes.Value())
	var lines []string
	for name, values := range header {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.EqualFold(name[:min(len(name), len(prefix))], prefix) }) {
			lines = append(lines, name+"\x00"+strings.Join(values, "\x00"))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
