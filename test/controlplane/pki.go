package controlplane

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// KeyPair names a certificate and its key on disk.
type KeyPair struct{ CertFile, KeyFile string }

type authority struct {
	KeyPair
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

func newAuthority(t testing.TB, dir, name string) *authority {
	t.Helper()
	key := newKey(t)
	ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: name, NotBefore: time.Now().Add(-time.Hour)}, key)
	must(t, err)
	return &authority{KeyPair: writePair(t, filepath.Join(dir, name), ca, key), cert: ca, key: key}
}

// issue signs a certificate that is good both as a client's and for serving
// on loopback under the given further host names.
func (a *authority) issue(t testing.TB, dir string, subject pkix.Name, hosts ...string) KeyPair {
	t.Helper()
	key := newKey(t)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     subject,
		DNSNames:    append([]string{"localhost"}, hosts...),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   a.cert.NotBefore,
		NotAfter:    a.cert.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, a.cert, key.Public(), a.key)
	must(t, err)
	issued, err := x509.ParseCertificate(der)
	must(t, err)
	return writePair(t, filepath.Join(dir, subject.CommonName), issued, key)
}

func newKey(t testing.TB) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	return key
}

func writePair(t testing.TB, base string, certificate *x509.Certificate, key *ecdsa.PrivateKey) KeyPair {
	t.Helper()
	certPEM, err := cert.EncodeCertificates(certificate)
	must(t, err)
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	must(t, err)
	pair := KeyPair{CertFile: base + ".crt", KeyFile: base + ".key"}
	must(t, os.WriteFile(pair.CertFile, certPEM, 0o600))
	must(t, os.WriteFile(pair.KeyFile, keyPEM, 0o600))
	return pair
}

// NewClient returns a client certificate, and in PEM the new authority that
// signed it, which nothing trusts yet.
func NewClient(t testing.TB, name string) (client tls.Certificate, authority []byte) {
	t.Helper()
	dir := t.TempDir()
	ca := newAuthority(t, dir, name+"-ca")
	pair := ca.issue(t, dir, pkix.Name{CommonName: name})
	client, err := tls.LoadX509KeyPair(pair.CertFile, pair.KeyFile)
	must(t, err)
	authority, err = os.ReadFile(ca.CertFile)
	must(t, err)
	return client, authority
}
