package app

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"trimtab.dev/trimtab/adapter/teams"
	"trimtab.dev/trimtab/queries"
	"trimtab.dev/trimtab/queries/catalog"
)

// startGrace is the longest that a start-up check keeps the server unready. An
// unready server blocks the deletion of every namespace, so nothing outside it
// may do that for long. Requests wait for a first discovery by themselves.
const startGrace = 5 * time.Second

func (o *options) addReadinessChecks(server *genericapiserver.GenericAPIServer, cluster *rest.Config, engine *queries.Engine, teamRules *teams.Controller) error {
	client, err := corev1.NewForConfig(cluster)
	if err != nil {
		return err
	}
	return server.AddReadyzChecks(
		startCheck("first-discovery", func(context.Context) bool {
			return !slices.ContainsFunc(engine.Catalog().States(), func(s catalog.State) bool { return s.Pending })
		}),
		startCheck("team-rules", func(context.Context) bool { return teamRules.Started() }),
		startCheck("client-authorities", func(ctx context.Context) bool {
			return o.authoritiesLoaded(ctx, client, server.SecureServingInfo)
		}),
	)
}

// startCheck fails until done first holds, or startGrace is over.
func startCheck(name string, done func(context.Context) bool) healthz.HealthChecker {
	var passed atomic.Bool
	deadline := time.Now().Add(startGrace)
	return healthz.NamedCheck(name, func(request *http.Request) error {
		ctx, cancel := context.WithDeadline(request.Context(), deadline)
		defer cancel()
		if !passed.Load() && ctx.Err() == nil && !done(ctx) {
			return errors.New("still starting")
		}
		passed.Store(true)
		return nil
	})
}

// authoritiesLoaded reports whether the library, which loads the cluster's
// client and front-proxy CAs in the background, has them. Until then it takes a
// valid certificate for no certificate.
func (o *options) authoritiesLoaded(ctx context.Context, client corev1.ConfigMapsGetter, serving *genericapiserver.SecureServingInfo) bool {
	authentication := o.base.Authentication
	if authentication.SkipInClusterLookup || serving.ClientCA == nil {
		return true
	}
	published, err := client.ConfigMaps(metav1.NamespaceSystem).Get(ctx, "extension-apiserver-authentication", metav1.GetOptions{})
	if err != nil {
		return authentication.TolerateInClusterLookupFailure
	}
	loaded := func(key, fileInstead string) bool {
		return fileInstead != "" || bytes.Contains(serving.ClientCA.CurrentCABundleContent(), bytes.TrimSpace([]byte(published.Data[key])))
	}
	return loaded("client-ca-file", authentication.ClientCert.ClientCA) &&
		loaded("requestheader-client-ca-file", authentication.RequestHeader.ClientCAFile)
}
