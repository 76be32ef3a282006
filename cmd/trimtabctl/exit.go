package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

const (
	exitOK          = 0
	exitFailure     = 1 // findings, or an error
	exitMisuse      = 2
	exitInterrupted = 130 // as shells report SIGINT
)

// errFindings ends a command that has already printed what is wrong.
var errFindings = errors.New("findings were reported")

// usageError is a mistake in the command line.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// exitCode prints what the user has yet to hear of err, and returns its code.
func exitCode(ctx context.Context, cmd *cobra.Command, err error) int {
	switch {
	case err == nil:
		return exitOK
	case ctx.Err() != nil:
		return exitInterrupted
	case errors.Is(err, errFindings):
		return exitFailure
	}
	cmd.PrintErrln("error:", printableLines(err.Error()))
	if errors.As(err, &usageError{}) {
		cmd.PrintErrf("See '%s --help' for usage.\n", cmd.CommandPath())
		return exitMisuse
	}
	return exitFailure
}

// someFiles is cobra.MinimumNArgs(1), in words that say what is wanted.
func someFiles(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("name at least one file, or - for standard input")
	}
	return nil
}

// filesByFlag is cobra.NoArgs, which would call a file an unknown command.
func filesByFlag(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q; give an autoscaler with -f, and its demand with --csv", args[0])
	}
	return nil
}
