package app

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	logsapi "k8s.io/component-base/logs/api/v1"
)

// A look-back shorter than the scrape interval would make metrics come and go.
func TestAShortRelistIntervalDoesNotShortenTheLookback(t *testing.T) {
	for args, want := range map[string]time.Duration{
		"--metrics-relist-interval=15s": 5 * time.Minute,
		"--metrics-relist-interval=1h":  time.Hour,
		"--metrics-max-age=30s":         30 * time.Second,
	} {
		o, flags := &options{logging: logsapi.NewLoggingConfiguration()}, pflag.NewFlagSet("", pflag.ContinueOnError)
		o.addFlags(flags)
		if err := flags.Parse(strings.Fields("--config=unread " + args)); err != nil {
			t.Fatal(err)
		}
		if err := o.complete(flags); err != nil || o.engine.Lookback != want {
			t.Errorf("%s: got %v, %v; want %v", args, o.engine.Lookback, err, want)
		}
	}
}
