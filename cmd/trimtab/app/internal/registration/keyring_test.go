package registration

import (
	"bytes"
	"crypto/x509"
	"math/rand/v2"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"
)

var (
	testIssuer = issuer{host: "trimtab.trimtab.svc", lifetime: 90 * 24 * time.Hour}
	epoch      = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

func renewed(t *testing.T, i issuer, old keyring, now time.Time) keyring {
	t.Helper()
	ring, err := i.renew(old, now)
	if err != nil {
		t.Fatal(err)
	}
	return keyringFrom(ring.data())
}

// verify does what kube-apiserver does with a caBundle.
func verify(server, client keyring, now time.Time) error {
	roots, err := cert.NewPoolFromBytes(client.bundle)
	if err != nil {
		return err
	}
	chain, err := cert.ParseCertsPEM(server.serving.cert)
	if err == nil {
		_, err = chain[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: testIssuer.host, CurrentTime: now})
	}
	return err
}

func TestRenewalIsSafeInAnyOrderOfReplicasAndClients(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	old := renewed(t, testIssuer, keyring{}, epoch)
	for round := range 50 {
		now := testIssuer.due(old).Add(time.Duration(random.Int64N(int64(testIssuer.lifetime / 6))))
		fresh := renewed(t, testIssuer, old, now)
		if bytes.Equal(fresh.serving.key, old.serving.key) {
			t.Fatalf("round %d: the serving key stayed", round)
		}
		for name, err := range map[string]error{
			"new server, old client": verify(fresh, old, now),
			"old server, new client": verify(old, fresh, now),
			"both new, until due":    verify(fresh, fresh, testIssuer.due(fresh)),
		} {
			if err != nil {
				t.Fatalf("round %d, %s: %v", round, name, err)
			}
		}
		if trusted := bytes.Count(fresh.bundle, []byte("BEGIN")); trusted != 3 {
			t.Fatalf("round %d: the bundle has %d certificates, want 3", round, trusted)
		}
		old = fresh
	}
}

func TestUnusableKeyringIsReplacedInOneRenewal(t *testing.T) {
	good := renewed(t, testIssuer, keyring{}, epoch)
	for name, ring := range map[string]keyring{
		"empty":             {},
		"garbage":           {serving: keyPair{[]byte("a"), []byte("b")}, next: keyPair{[]byte("a"), []byte("b")}, bundle: []byte("a")},
		"wrong key":         {serving: keyPair{good.serving.cert, good.next.key}, next: good.next, bundle: good.bundle},
		"no bundle":         {serving: good.serving, next: good.next},
		"from cert-manager": {serving: good.serving, bundle: good.serving.cert},
		"another host":      renewed(t, issuer{host: "other.svc", lifetime: testIssuer.lifetime}, keyring{}, epoch),
		"long expired":      renewed(t, testIssuer, keyring{}, epoch.AddDate(-1, 0, 0)),
	} {
		t.Run(name, func(t *testing.T) {
			if due := testIssuer.due(ring); due.After(epoch) {
				t.Fatalf("not due until %s", due)
			}
			fresh := renewed(t, testIssuer, ring, epoch)
			if err := verify(fresh, fresh, epoch); err != nil {
				t.Error(err)
			}
			if got, want := testIssuer.due(fresh), epoch.Add(testIssuer.lifetime/3); !got.Equal(want) {
				t.Errorf("due again at %s, want %s", got, want)
			}
		})
	}
}
