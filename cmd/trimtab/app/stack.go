package app

import (
	"net/http"
	"runtime"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	genericapiserver "k8s.io/apiserver/pkg/server"
)

// growStacksEarly wraps the first step on each of the two new goroutines that
// serve a request. Their stacks would otherwise be copied again and again, ever
// deeper, for a tenth of the server's CPU time.
func growStacksEarly(config *genericapiserver.Config) {
	build, authenticate := config.BuildHandlerChainFunc, config.Authentication.Authenticator
	config.BuildHandlerChainFunc = func(apis http.Handler, c *genericapiserver.Config) http.Handler {
		chain := build(apis, c)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			growStack()
			chain.ServeHTTP(w, r)
		})
	}
	config.Authentication.Authenticator = authenticator.RequestFunc(func(r *http.Request) (*authenticator.Response, bool, error) {
		growStack()
		return authenticate.AuthenticateRequest(r)
	})
}

//go:noinline
func growStack() {
	var frame [16 << 10]byte // With what is in use, this rounds up to 32 KiB.
	runtime.KeepAlive(&frame)
}
