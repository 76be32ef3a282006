package forward

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/prometheus/common/config"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"trimtab.dev/trimtab/internal/scrub"
	"trimtab.dev/trimtab/queries/failure"
	"trimtab.dev/trimtab/queries/rules"
)

const maxReplyBytes = 32 << 20

// provider is one other server.
type provider struct {
	config rules.Provider
	// names is nil if the provider takes any name.
	names    *regexp.Regexp
	client   *http.Client
	sender   string
	listings map[rules.API]*listing
	stop     context.CancelFunc
}

func newProvider(c rules.Provider, cluster *rest.Config, sender string) (*provider, error) {
	names, err := c.Names()
	if err != nil {
		return nil, err
	}
	transport, err := newTransport(c, cluster)
	if err != nil {
		return nil, err
	}
	p := &provider{config: c, names: names, sender: sender, listings: map[rules.API]*listing{}, client: &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for _, api := range c.APIs {
		p.listings[api] = newListing(p, api)
	}
	return p, nil
}

// newTransport presents the provider's own credentials if it has any, and else
// the server's. The caller's never travel on.
func newTransport(c rules.Provider, cluster *rest.Config) (http.RoundTripper, error) {
	client := config.HTTPClientConfig{TLSConfig: c.TLS, BearerTokenFile: c.TokenFile, EnableHTTP2: true}
	if c.TokenFile != "" || c.TLS.CertFile != "" || c.TLS.Cert != "" {
		return config.NewRoundTripperFromConfig(client, c.Name)
	}
	if tls := &client.TLSConfig; len(cluster.CertData) > 0 {
		tls.Cert, tls.Key = string(cluster.CertData), config.Secret(cluster.KeyData)
	} else {
		tls.CertFile, tls.KeyFile = cluster.CertFile, cluster.KeyFile
	}
	transport, err := config.NewRoundTripperFromConfig(client, c.Name)
	if err != nil {
		return nil, err
	}
	return rest.HTTPWrappersForConfig(cluster, transport)
}

func (p *provider) start(ctx context.Context) {
	ctx, p.stop = context.WithCancel(ctx)
	for _, l := range p.listings {
		go l.follow(ctx)
	}
}

func (p *provider) close() {
	p.stop()
	p.client.CloseIdleConnections()
	for api := range p.listings {
		providerUp.DeleteLabelValues(p.config.Name, string(api))
	}
}

func (p *provider) failure(kind failure.Kind, format string, args ...any) *failure.Error {
	return failure.New(kind, "provider %q: %w", p.config.Name, fmt.Errorf(format, args...))
}

// get reads the JSON at a path below /apis/, which must be escaped.
func get[T any](ctx context.Context, p *provider, path string, params url.Values) (T, *failure.Error) {
	var reply T
	ctx, cancel := context.WithTimeout(ctx, p.config.Timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(p.config.URL, "/")+"/apis/"+path, nil)
	if err != nil {
		return reply, p.failure(failure.BadRequest, "%w", err)
	}
	req.URL.RawQuery = params.Encode()
	req.Header.Set("Accept", "application/json")
	req.Header.Set(viaHeader, via(ctx, p.sender))

	resp, err := p.client.Do(req)
	if err != nil {
		return reply, p.unreachable(ctx, err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes+1))
	switch {
	case err != nil:
		return reply, p.unreachable(ctx, err)
	case len(body) > maxReplyBytes:
		return reply, p.failure(failure.BadReply, "the reply is over the limit of %d bytes", maxReplyBytes)
	case resp.StatusCode != http.StatusOK:
		return reply, p.refusal(resp, body)
	case json.Unmarshal(body, &reply) != nil:
		return reply, p.failure(failure.BadReply, "%s did not answer in the JSON of a metrics API", p.config.URL)
	}
	return reply, nil
}

func (p *provider) unreachable(ctx context.Context, err error) *failure.Error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return p.failure(failure.Internal, "%w", ctx.Err())
	case ctx.Err() != nil:
		return p.failure(failure.Timeout, "%s did not answer in time", p.config.URL)
	}
	return p.failure(failure.Unavailable, "%s: %s", p.config.URL, scrub.Text(err.Error(), nil))
}

// refusal keeps the kind of a failure that another Trimtab reports, and
// otherwise goes by the status.
func (p *provider) refusal(resp *http.Response, body []byte) *failure.Error {
	var status metav1.Status
	_ = json.Unmarshal(body, &status) // Without one, the code says enough.
	if status.Details != nil && len(status.Details.Causes) == 1 {
		if cause := status.Details.Causes[0]; failure.Kind(cause.Type).Known() {
			return p.failure(failure.Kind(cause.Type), "%s", scrub.Text(cause.Message, resp.Request))
		}
	}
	if resp.StatusCode == http.StatusLoopDetected {
		return p.failure(failure.BadRule, "forwarding loop refused: %s leads back to a server that the request has been through", p.config.URL)
	}
	kind, ok := kinds[resp.StatusCode]
	if !ok {
		kind = failure.Unavailable
	}
	text := strings.TrimSuffix(fmt.Sprintf("%d %s: %s", resp.StatusCode, http.StatusText(resp.StatusCode), status.Message), ": ")
	return p.failure(kind, "%s", scrub.Text(text, resp.Request))
}

// kinds turns a refusal of our credentials into a fault of the gateway: passed
// on as it is, it would tell callers that their own were refused.
var kinds = map[int]failure.Kind{
	http.StatusBadRequest:          failure.BadRequest,
	http.StatusUnauthorized:        failure.Denied,
	http.StatusForbidden:           failure.Denied,
	http.StatusNotFound:            failure.UnknownMetric,
	http.StatusTooManyRequests:     failure.Throttled,
	http.StatusInternalServerError: failure.QueryFailed,
	http.StatusGatewayTimeout:      failure.Timeout,
}
