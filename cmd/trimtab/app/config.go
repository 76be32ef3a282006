package app

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"trimtab.dev/trimtab/internal/yamlfile"
	"trimtab.dev/trimtab/queries/rules"
)

// pollInterval is how often the config file is read. Polling sees through the
// kubelet's swap of symbolic links, and works on every file system.
const pollInterval = time.Second

// configFile is the config on disk, as last tried and as last seen.
type configFile struct {
	path        string
	tried, seen contents
	// waiting is valid, but names a file that could not be read. The kubelet may
	// yet bring that: it updates a ConfigMap and a Secret in either order.
	waiting *rules.Config
}

type contents struct {
	data []byte
	err  error
}

func (c contents) equal(other contents) bool {
	return bytes.Equal(c.data, other.data) && (c.err == nil) == (other.err == nil)
}

func (f *configFile) read() contents {
	file, err := os.Open(f.path)
	if err != nil {
		return contents{err: fmt.Errorf("reading the config: %w", err)}
	}
	defer file.Close()
	// One byte more lets the parser say that the file is too large.
	data, err := io.ReadAll(io.LimitReader(file, yamlfile.MaxBytes+1))
	return contents{data, err}
}

func (f *configFile) load(ctx context.Context) (*rules.Config, error) {
	f.seen = f.read()
	return f.parse(ctx)
}

func (f *configFile) parse(ctx context.Context) (*rules.Config, error) {
	if f.tried = f.seen; f.tried.err != nil {
		return nil, f.tried.err
	}
	config, err := rules.Parse(f.path, f.tried.data)
	if err != nil {
		return nil, err
	}
	for _, warning := range config.Warnings {
		klog.FromContext(ctx).Info("Config warning", "problem", warning.String())
	}
	return config, nil
}

type applyFunc func(context.Context, *rules.Config) error

// follow applies each new version of the file until ctx ends.
func (f *configFile) follow(ctx context.Context, apply applyFunc) {
	configCurrent.Set(1)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if f.changed() {
			f.reload(ctx, apply)
		} else if f.waiting != nil && apply(ctx, f.waiting) == nil {
			f.applied(ctx)
		}
	}, pollInterval)
}

// changed waits for two equal reads, because a file that is being rewritten in
// place is for a moment empty or cut short, and either may be a valid config.
func (f *configFile) changed() bool {
	before := f.seen
	f.seen = f.read()
	return f.seen.equal(before) && !f.seen.equal(f.tried)
}

func (f *configFile) reload(ctx context.Context, apply applyFunc) {
	var err error
	if f.waiting, err = f.parse(ctx); err == nil {
		err = apply(ctx, f.waiting)
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "Config not reloaded; the last good one still serves", "file", f.path)
		configReloads.WithLabelValues("failure").Inc()
		configCurrent.Set(0)
		return
	}
	f.applied(ctx)
}

func (f *configFile) applied(ctx context.Context) {
	klog.FromContext(ctx).Info("Config reloaded", "file", f.path, "rules", len(f.waiting.Rules))
	f.waiting = nil
	configReloads.WithLabelValues("success").Inc()
	configCurrent.Set(1)
}
