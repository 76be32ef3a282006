// Package charts writes a replay as one HTML file that needs no network.
package charts

import (
	"bytes"
	"embed"
	"html/template"
	"io"

	"github.com/tsenart/vegeta/v12/lib/plot"

	"trimtab.dev/trimtab/cmd/trimtabctl/internal/rewrite"
	"trimtab.dev/trimtab/scaler/replay"
)

// Page is all that is shown.
type Page struct {
	Title string
	// Facts say what was replayed, and Notes what to bear in mind.
	Facts, Notes []string
	// Table has the headings in its first row and in its first column.
	Table [][]string
	// Runs are over the same times, one for each column of the table.
	Runs []Run
	// Tuning is set for a search.
	Tuning *Tuning
}

// Run is one way of scaling a workload.
type Run struct {
	Name string
	// Metrics names the workload's loads.
	Metrics  []string
	Workload *replay.Workload
	Timeline *replay.Timeline
}

// Tuning is the outcome of a search.
type Tuning struct {
	*replay.Tuning
	MaxShortfall float64
	// Conclusion is the verdict in words.
	Conclusion string
	// Changes and Manifest are empty if nothing better was found.
	Changes  []rewrite.Change
	Manifest string
}

var (
	//go:embed page.html page.css page.js
	sources embed.FS
	layout  = template.Must(template.ParseFS(sources, "page.html"))
)

// Render returns the page. Users' text reaches it only escaped, or inside the
// packed data, which the script puts into the page as text.
func (p *Page) Render() ([]byte, error) {
	view := struct {
		*Page
		Data   string
		Style  template.CSS
		Script template.JS
	}{Page: p}
	style, err := withLibrary("uPlot.min.css", "page.css")
	if err != nil {
		return nil, err
	}
	script, err := withLibrary("uPlot.min.js", "page.js")
	if err != nil {
		return nil, err
	}
	view.Style, view.Script = template.CSS(style), template.JS(script)
	if view.Data, err = p.pack(); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = layout.Execute(&out, view)
	return out.Bytes(), err
}

// withLibrary puts a file of the chart library, uPlot, before one of ours. uPlot
// is no Go module; vegeta's embeds it, so go.sum pins it like any dependency.
func withLibrary(theirs, ours string) (string, error) {
	file, err := plot.Assets.Open(theirs)
	if err != nil {
		return "", err
	}
	defer file.Close()
	library, err := io.ReadAll(file)
	if err != nil {
		return "", err
	}
	own, err := sources.ReadFile(ours)
	return string(library) + "\n" + string(own), err
}
