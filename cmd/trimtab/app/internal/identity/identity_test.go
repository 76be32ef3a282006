package identity

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	clocktesting "k8s.io/utils/clock/testing"

	"trimtab.dev/trimtab/test/controlplane"
)

// server has the library's own authenticator, and counts its verifications.
type server struct {
	authenticator.Request
	clock         *clocktesting.FakeClock
	verifications int
	allowed       []string
	// The connections of kube-apiserver, of a user, and of one whom nobody trusts.
	proxy, user, stranger *tls.ConnectionState
}

func newServer(t *testing.T) *server {
	t.Helper()
	connect := func(name string) (*tls.ConnectionState, dynamiccertificates.CAContentProvider) {
		client, pem := controlplane.NewClient(t, name)
		authority, err := dynamiccertificates.NewStaticCAContent(name, pem)
		if err != nil {
			t.Fatal(err)
		}
		return &tls.ConnectionState{PeerCertificates: []*x509.Certificate{client.Leaf}}, authority
	}
	s := &server{clock: clocktesting.NewFakeClock(time.Now()), allowed: []string{"proxy"}}
	config := authenticatorfactory.DelegatingAuthenticatorConfig{RequestHeaderConfig: &authenticatorfactory.RequestHeaderConfig{
		UsernameHeaders:     headerrequest.StaticStringSlice{"x-remote-user"},
		UIDHeaders:          headerrequest.StaticStringSlice{"X-Remote-Uid"},
		GroupHeaders:        headerrequest.StaticStringSlice{"X-Remote-Group"},
		ExtraHeaderPrefixes: headerrequest.StaticStringSlice{"X-Remote-Extra-"},
		AllowedClientNames:  headerrequest.StringSliceProviderFunc(func() []string { return s.allowed }),
	}}
	s.proxy, config.RequestHeaderConfig.CAContentProvider = connect("proxy")
	s.user, config.ClientCertificateCAContentProvider = connect("user")
	s.stranger, _ = connect("proxy")
	library, _, err := config.New()
	if err != nil {
		t.Fatal(err)
	}
	s.Request = Remember(authenticator.RequestFunc(func(r *http.Request) (*authenticator.Response, bool, error) {
		s.verifications++
		return library.AuthenticateRequest(r)
	}), config.RequestHeaderConfig, s.clock)
	return s
}

func (s *server) who(connection *tls.ConnectionState, headers ...string) string {
	r := &http.Request{TLS: connection, Header: http.Header{}}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	response, ok, err := s.AuthenticateRequest(r)
	if !ok || err != nil {
		return "nobody"
	}
	u := response.User
	if connection != s.proxy {
		return u.GetName()
	}
	return fmt.Sprintf("%s/%s %q %q", u.GetName(), u.GetUID(), u.GetGroups()[:len(u.GetGroups())-1], u.GetExtra())
}

func TestEachCallerIsVerifiedOnceAndGetsItsOwnIdentity(t *testing.T) {
	s := newServer(t)
	const ann = "X-Remote-User: ann"
	callers := []struct {
		connection *tls.ConnectionState
		headers    []string
		want       string
	}{
		{s.proxy, []string{ann}, `ann/ [] map[]`},
		{s.proxy, []string{"X-Remote-User: bob"}, `bob/ [] map[]`},
		{s.proxy, []string{ann, "X-Remote-Uid: 7"}, `ann/7 [] map[]`},
		{s.proxy, []string{ann, "X-Remote-Group: a", "X-Remote-Group: b"}, `ann/ ["a" "b"] map[]`},
		{s.proxy, []string{ann, "X-Remote-Group: a,b"}, `ann/ ["a,b"] map[]`},
		{s.proxy, []string{ann, "X-Remote-Extra-Scope: all"}, `ann/ [] map["scope":["all"]]`},
		{s.user, nil, "user"},
		{s.user, []string{ann}, "user"},
	}
	for round := range 3 {
		for _, c := range callers {
			if got := s.who(c.connection, append(c.headers, fmt.Sprint("Audit-Id: ", round))...); got != c.want {
				t.Errorf("%q: got %s, want %s", c.headers, got, c.want)
			}
		}
	}
	if s.verifications != len(callers) {
		t.Errorf("got %d verifications for %d callers", s.verifications, len(callers))
	}
	for name, connection := range map[string]*tls.ConnectionState{"a stranger": s.stranger, "no certificate": {}, "no TLS": nil} {
		if got := s.who(connection, ann); got != "nobody" {
			t.Errorf("%s passes for %s", name, got)
		}
	}
}

func TestWithdrawnTrustTakesEffectWithinASecond(t *testing.T) {
	s := newServer(t)
	s.who(s.proxy, "X-Remote-User: ann")
	s.allowed = []string{"another"}
	s.clock.Step(time.Second / 2)
	s.who(s.proxy, "X-Remote-User: ann") // Use does not prolong it.
	s.clock.Step(time.Second/2 + time.Millisecond)
	if got := s.who(s.proxy, "X-Remote-User: ann"); got != "nobody" {
		t.Errorf("the proxy still passes for %s", got)
	}
}

func TestTokensRefusalsAndHugeClaimsAreNotRemembered(t *testing.T) {
	s := newServer(t)
	for range 2 {
		s.who(s.user, "Authorization: Bearer a")
		s.who(s.user, "Sec-WebSocket-Protocol: base64url.bearer.authorization.k8s.io.YQ")
		s.who(s.stranger)
		s.who(s.proxy, "X-Remote-User: "+strings.Repeat("a", maxClaimBytes))
	}
	if s.verifications != 8 {
		t.Errorf("got %d verifications, want 8", s.verifications)
	}
}
