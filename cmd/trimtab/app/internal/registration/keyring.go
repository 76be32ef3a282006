package registration

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// The keys of the Secret, besides tls.crt and tls.key.
const (
	bundleKey   = "ca.crt"
	nextCertKey = "next.crt"
	nextKeyKey  = "next.key"
)

// clockSkew is how far a client's clock may lag behind ours.
const clockSkew = time.Hour

// keyring is the content of the Secret.
//
// Every certificate is self-signed, so there is no authority's key to guard.
// It spends a third of its life as next, a third serving and a third retired,
// and is in the bundle throughout. Clients thus trust a certificate long before
// the first replica serves it, and long after the last has stopped.
type keyring struct {
	serving, next keyPair
	bundle        []byte
}

func keyringFrom(data map[string][]byte) keyring {
	return keyring{
		serving: keyPair{data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey]},
		next:    keyPair{data[nextCertKey], data[nextKeyKey]},
		bundle:  data[bundleKey],
	}
}

func (k keyring) data() map[string][]byte {
	return map[string][]byte{
		corev1.TLSCertKey: k.serving.cert, corev1.TLSPrivateKeyKey: k.serving.key,
		nextCertKey: k.next.cert, nextKeyKey: k.next.key,
		bundleKey: k.bundle,
	}
}

// issuer makes the certificates for one host name.
type issuer struct {
	host     string
	lifetime time.Duration
}

// due is when the keyring must be renewed. For one that is empty or damaged,
// that is in the past.
func (i issuer) due(k keyring) time.Time {
	if !bytes.Contains(k.bundle, k.serving.cert) || !bytes.Contains(k.bundle, k.next.cert) {
		return time.Time{}
	}
	regular := k.next.expiry(i.host).Add(-i.lifetime * 2 / 3)
	// This comes first only if the last renewal was late.
	latest := k.serving.expiry(i.host).Add(-i.lifetime / 6)
	return slices.MinFunc([]time.Time{regular, latest}, time.Time.Compare)
}

// renew retires the serving certificate and promotes the next, or a new one if
// the next will not last its turn.
func (i issuer) renew(old keyring, now time.Time) (keyring, error) {
	renewed := keyring{serving: old.next}
	var err error
	if old.next.expiry(i.host).Before(now.Add(i.lifetime / 3)) {
		if renewed.serving, err = i.issue(now); err != nil {
			return keyring{}, err
		}
	}
	if renewed.next, err = i.issue(now); err != nil {
		return keyring{}, err
	}
	renewed.bundle = slices.Concat(renewed.serving.cert, renewed.next.cert)
	if old.serving.expiry(i.host).After(now) {
		renewed.bundle = append(renewed.bundle, old.serving.cert...)
	}
	return renewed, nil
}

func (i issuer) issue(now time.Time) (keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return keyPair{}, fmt.Errorf("generating a key: %w", err)
	}
	template := &x509.Certificate{
		// OpenSSL finds a trusted certificate by its subject, so each needs its own.
		Subject:     pkix.Name{CommonName: "trimtab-" + rand.Text()},
		DNSNames:    []string{i.host},
		NotBefore:   now.Add(-clockSkew),
		NotAfter:    now.Add(i.lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return keyPair{}, fmt.Errorf("signing a certificate: %w", err)
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return keyPair{}, fmt.Errorf("encoding a key: %w", err)
	}
	certPEM, err := cert.EncodeCertificates(&x509.Certificate{Raw: der})
	return keyPair{cert: certPEM, key: keyPEM}, err
}

// keyPair is a certificate and its key, in PEM.
type keyPair struct{ cert, key []byte }

// expiry is the zero time unless the pair is whole and good for the host.
func (p keyPair) expiry(host string) time.Time {
	parsed, err := tls.X509KeyPair(p.cert, p.key)
	if err != nil || parsed.Leaf.VerifyHostname(host) != nil {
		return time.Time{}
	}
	return parsed.Leaf.NotAfter
}
