package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"trimtab.dev/trimtab/cmd/trimtabctl/internal/finding"
)

// format is the value of --output. Empty is text for people.
type format string

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	if value != "json" && value != "yaml" {
		return errors.New("want json or yaml")
	}
	*f = format(value)
	return nil
}

func (f *format) addFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "Print for programs: json or yaml.")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
}

// emit writes a value in the chosen format, or has text write it for people.
func emit[T any](out io.Writer, f format, value T, text func(*page, T)) error {
	if f == "" {
		p := newPage(out)
		text(p, value)
		return p.flush()
	}
	var data strings.Builder
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	document, err := []byte(data.String()), error(nil)
	if f == "yaml" {
		document, err = yaml.JSONToYAML(document)
	}
	if err == nil {
		_, err = out.Write(document)
	}
	return err
}

// page is text on its way to a terminal.
type page struct {
	palette
	out  io.Writer
	text strings.Builder
}

func newPage(out io.Writer) *page { return &page{palette: paletteFor(out), out: out} }

// line adds a line. Text from outside must have been through printable.
func (p *page) line(format string, args ...any) {
	p.text.WriteString(strings.TrimRight(fmt.Sprintf(format, args...), " ") + "\n")
}

// table adds rows in columns, and makes them printable.
func (p *page) table(indent string, rows [][]string) {
	widths := map[int]int{}
	for _, row := range rows {
		for i := range row {
			row[i] = printable(row[i])
			widths[i] = max(widths[i], len([]rune(row[i])))
		}
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = fmt.Sprintf("%-*s", widths[i], cell)
		}
		p.line("%s%s", indent, strings.Join(cells, "   "))
	}
}

func (p *page) flush() error {
	_, err := io.WriteString(p.out, p.text.String())
	return err
}

// findings adds each in the form that editors and CI systems link to its line.
func (p *page) findings(all finding.List) {
	paints := map[finding.Severity]func(string) string{finding.Error: p.red, finding.Warning: p.yellow, finding.Note: p.cyan}
	for _, f := range all {
		cause := f.Cause
		if f.Subject != "" {
			cause = f.Subject + ": " + cause
		}
		p.line("%s %s: %s %s", p.bold(fmt.Sprintf("%s:%d:", printable(f.File), f.Line)), paints[f.Severity](string(f.Severity)), printable(cause), p.dim("["+f.ID+"]"))
		if f.Fix != "" {
			p.line("  fix: %s", printable(f.Fix))
		}
	}
}

// counted writes "1 rule" and "2 rules".
func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// yamlFiles completes arguments with the names of YAML files.
func yamlFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt
}
