package main

import (
	"context"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

// unlogged silences the server's code, whose faults also come back as errors.
func unlogged(ctx context.Context) context.Context { return klog.NewContext(ctx, logr.Discard()) }
