package prometheus

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"unicode"

	"k8s.io/client-go/util/cert"

	"trimtab.dev/trimtab/queries/failure"
)

// mutualTLS is a backend that asks for a client certificate, and its CA file.
func mutualTLS(t *testing.T) (*front, string) {
	f := &front{}
	server := httptest.NewUnstartedServer(f.wrap(http.HandlerFunc(oneSample)))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	f.URL = server.URL
	return f, tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}

func issue(t *testing.T, name, certFile, keyFile string) {
	t.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKey(name, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	rewrite(t, certFile, string(certificate))
	rewrite(t, keyFile, string(key))
}

// presented is what a query shows of the certificate, sign-in and tenant.
func presented(t *testing.T, b *Backend, f *front) string {
	t.Helper()
	mustQuery(t, b, "up")
	r := f.last(t)
	auth := r.Header.Get("Authorization")
	if user, password, ok := r.BasicAuth(); ok {
		auth = user + ":" + password
	}
	return r.TLS.PeerCertificates[0].DNSNames[0] + ", " + auth + ", " + r.Header.Get("X-Scope-OrgID")
}

func TestCredentialsCombineAndReload(t *testing.T) {
	f, ca := mutualTLS(t)
	certFile, keyFile, secret, tenant := tempFile(t, ""), tempFile(t, ""), tempFile(t, ""), tempFile(t, "")
	rotate := func(generation string) {
		issue(t, "cert-"+generation, certFile, keyFile)
		rewrite(t, secret, "secret-"+generation+"\r\n")
		rewrite(t, tenant, "tenant-"+generation+"\n")
	}
	rotate("1")
	common := fmt.Sprintf("url: %q, tls_config: {ca_file: %q, cert_file: %q, key_file: %q}, http_headers: {X-Scope-OrgID: {files: [%q]}}",
		f.URL, ca, certFile, keyFile, tenant)
	flagged, err := fromFlags(t, "--prometheus-url="+f.URL, "--prometheus-ca-file="+ca, "--prometheus-token-file="+secret,
		"--prometheus-client-tls-cert-file="+certFile, "--prometheus-client-tls-key-file="+keyFile, "--prometheus-header=X-Scope-OrgID=fixed")
	if err != nil {
		t.Fatal(err)
	}
	backends := map[string]*Backend{
		"cert-N, Bearer secret-N, tenant-N": open(t, "%s, authorization: {credentials_file: %q}", common, secret),
		"cert-N, ops:secret-N, tenant-N":    open(t, "%s, basic_auth: {username: ops, password_file: %q}", common, secret),
		"cert-N, Bearer secret-N, fixed":    flagged,
	}
	for _, generation := range []string{"1", "2"} {
		rotate(generation)
		for pattern, b := range backends {
			if got, want := presented(t, b, f), strings.ReplaceAll(pattern, "N", generation); got != want {
				t.Errorf("presented %q, want %q", got, want)
			}
		}
	}
}

func TestKubeconfigCombinesWithTheFileFlags(t *testing.T) {
	f, ca := mutualTLS(t)
	certFile, keyFile := tempFile(t, ""), tempFile(t, "")
	issue(t, "mine", certFile, keyFile)
	args := []string{
		"--prometheus-url=" + f.URL, "--prometheus-ca-file=" + ca,
		"--prometheus-client-tls-cert-file=" + certFile, "--prometheus-client-tls-key-file=" + keyFile,
		"--prometheus-auth-config=" + tempFile(t, `{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
			clusters: [{name: c, cluster: {server: "https://unused.invalid"}}], users: [{name: u, user: {token: from-kubeconfig}}]}`),
	}
	for want, extra := range map[string][]string{
		"mine, Bearer from-kubeconfig, ": nil,
		"mine, Bearer from-file, ":       {"--prometheus-token-file=" + tempFile(t, "from-file\n")},
	} {
		b, err := fromFlags(t, append(extra, args...)...)
		if err != nil {
			t.Fatal(err)
		}
		if got := presented(t, b, f); got != want {
			t.Errorf("presented %q, want %q", got, want)
		}
	}
}

func TestUnknownCertificateIsRefusedUntilTheCAIsReplaced(t *testing.T) {
	f, ca := mutualTLS(t)
	wantFailure(t, queryError(t, open(t, "url: %q", f.URL)), failure.Unavailable, "x509")

	rotated := tempFile(t, "")
	issue(t, "old", rotated, tempFile(t, ""))
	b := open(t, "url: %q, tls_config: {ca_file: %q}", f.URL, rotated)
	wantFailure(t, queryError(t, b), failure.Unavailable, "x509")
	if err := os.Rename(ca, rotated); err != nil {
		t.Fatal(err)
	}
	mustQuery(t, b, "up")
}

func TestFailuresShowNoCredential(t *testing.T) {
	const password, parameter, header = "pass word!", "query/secret+1", "header-secret-0123456789"
	echo := func(r *http.Request) string {
		_, sent, _ := r.BasicAuth()
		return fmt.Sprintf("\x1b[2J\u202e%s %s %v %s %s... see https://ops:%s@help.invalid/?token=other-secret",
			r.URL, r.URL.Query().Get("key"), r.Header, sent, header[:16], url.PathEscape(password))
	}
	inJSON := func(status int, format string) fault {
		return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			text, _ := json.Marshal(echo(r))
			respond(status, fmt.Sprintf(format, text))(w, r, next)
		}
	}
	for name, fault := range map[string]fault{
		"text":     func(w http.ResponseWriter, r *http.Request, next http.Handler) { respond(401, echo(r))(w, r, next) },
		"garbage":  func(w http.ResponseWriter, r *http.Request, next http.Handler) { respond(200, echo(r))(w, r, next) },
		"error":    inJSON(422, `{"status":"error","error":%s}`),
		"warning":  inJSON(200, `{"status":"success",`+oneSampleData+`,"warnings":[%s]}`),
		"hang-up":  hangUp,
		"redirect": respond(302, "", "Location", "https://login.invalid/?state=other-secret"),
	} {
		t.Run(name, func(t *testing.T) {
			address, _ := url.Parse(mock(t, fault).URL + "?key=" + url.QueryEscape(parameter))
			address.User = url.UserPassword("ops", password)
			answer, err := open(t, "url: %q, http_headers: {X-Key: {secrets: [%q]}}", address, header).Query(t.Context(), "up")
			if answer.Partial != nil {
				err = answer.Partial
			}
			if err == nil {
				t.Fatal("no failure")
			}
			for _, secret := range []string{"secret", "word", "b3BzOn", "ops:"} {
				if strings.Contains(err.Error(), secret) {
					t.Errorf("%q shows %q", err, secret)
				}
			}
			if strings.ContainsFunc(err.Error(), func(r rune) bool { return !unicode.IsPrint(r) }) {
				t.Errorf("%q has a control character", err)
			}
		})
	}
}

func TestRedirectToAnotherHostIsNotFollowed(t *testing.T) {
	elsewhere := mock(t, nil)
	target := strings.Replace(elsewhere.URL, "127.0.0.1", "localhost", 1) + "/login"
	err := queryError(t, open(t, "url: %q", mock(t, respond(307, "", "Location", target)).URL))
	wantFailure(t, err, failure.Unavailable, "a redirect to "+target)
	if len(elsewhere.take()) > 0 {
		t.Error("the redirect was followed")
	}
}
