package drills

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/apiserver/pkg/authentication/user"
)

const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: Metadata
  users: [system:serviceaccount:trimtab:trimtab]
  verbs: [create, update, patch]
  resources:
  - {group: coordination.k8s.io, resources: [leases]}
  - {group: apps, resources: [deployments/scale]}
  - {group: trimtab.dev, resources: [autoscalers/status]}
`

// auditLog is kube-apiserver's own record of what the replicas wrote. Each has
// a token of its own, by which the record tells them apart.
type auditLog string

func newAuditLog(t *testing.T) (log auditLog, apiServerArgs []string) {
	t.Helper()
	dir := t.TempDir()
	policy, path := filepath.Join(dir, "policy.yaml"), filepath.Join(dir, "audit.log")
	if err := os.WriteFile(policy, []byte(auditPolicy), 0o600); err != nil {
		t.Fatal(err)
	}
	return auditLog(path), []string{"--audit-policy-file=" + policy, "--audit-log-path=" + path}
}

func (l auditLog) acceptedWrites(t *testing.T) []auditv1.Event {
	t.Helper()
	file, err := os.Open(string(l))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var events []auditv1.Event
	for decoder := json.NewDecoder(file); ; {
		var event auditv1.Event
		if decoder.Decode(&event) != nil {
			break // The end, or a line that is still being written.
		}
		if event.ResponseStatus.Code < http.StatusMultipleChoices {
			events = append(events, event)
		}
	}
	slices.SortFunc(events, func(a, b auditv1.Event) int {
		return a.RequestReceivedTimestamp.Compare(b.RequestReceivedTimestamp.Time)
	})
	return events
}

// strayWrites lists the writes that came from a replica other than the last
// to write the loop's lease, and counts all writes and leaders.
func (l auditLog) strayWrites(t *testing.T) (stray []string, writes, leaders int) {
	t.Helper()
	var leader string
	for _, event := range l.acceptedWrites(t) {
		writer := event.User.Extra[user.CredentialIDKey][0]
		if event.ObjectRef.Resource == "leases" {
			// MetricRules have a lease of their own.
			if event.ObjectRef.Name == "trimtab" && writer != leader {
				leader = writer
				leaders++
			}
			continue
		}
		writes++
		if writer != leader {
			stray = append(stray, fmt.Sprintf("%s at %s, without the lease", event.RequestURI, event.RequestReceivedTimestamp))
		}
	}
	return stray, writes, leaders
}
