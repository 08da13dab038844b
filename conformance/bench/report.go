package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
)

// row is a line of the report. A rate's target is a floor on its ratio to the
// best peer, and a cost's a ceiling on its ratio to the TypeScript SDK.
type row struct {
	name   string
	rate   bool
	target float64 // 0 for none
}

func (b *bench) print(out io.Writer) error {
	fmt.Fprintf(out, "%s/%s, %d cores, %s; medians of %d rounds\n\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), b.rounds)
	if len(b.servers) > 0 {
		if err := b.printPeers(out); err != nil {
			return err
		}
	}
	return b.printComparisons(out)
}

func (b *bench) printPeers(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	heading := []string{"", ours, typeScript, goSDK, mcpGo, "driver on cat", "to best peer (range)", "target"}
	fmt.Fprintln(table, strings.Join(heading, "\t"))
	for _, r := range []row{
		{name: serial, rate: true, target: 1},
		{name: concurrent, rate: true, target: 1.7},
		{name: large, rate: true, target: 1.5},
		{name: startUp, target: 0.1},
		{name: memory, target: 1.0 / 3},
		{name: largeMemory},
	} {
		if len(b.samples[cell{r.name, ours}]) > 0 {
			fmt.Fprintln(table, strings.Join(b.cells(r), "\t"))
		}
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func (b *bench) printComparisons(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, c := range b.comparisons() {
		if b.has(c.key) {
			fmt.Fprintln(table, strings.Join(b.compare(c), "\t"))
		}
	}
	return table.Flush()
}

func (b *bench) compare(c comparison) []string {
	got := b.median(c.name, subject)
	base := b.median(c.name, baseline)
	var target string
	switch {
	case c.least > 0:
		target = fmt.Sprintf("at least %.0f a second: %s", c.least, verdict(got >= c.least))
	case c.leastRatio > 0:
		target = fmt.Sprintf("at least %g: %s", c.leastRatio, verdict(got >= c.leastRatio*base))
	default:
		target = fmt.Sprintf("at most %g: %s", c.most, verdict(got <= c.most*base))
	}
	return []string{
		c.name,
		figure(got) + " " + c.subject,
		figure(base) + " " + c.baseline,
		b.ratio(c.name, subject, baseline),
		target,
	}
}

func (b *bench) cells(r row) []string {
	cells := []string{r.name}
	for _, name := range []string{ours, typeScript, goSDK, mcpGo} {
		cells = append(cells, figure(b.median(r.name, name)))
	}
	best := b.best(r)
	var ceiling, target string
	switch {
	case r.rate:
		ceiling = figure(b.median(r.name, cat))
		met := b.median(r.name, ours) >= r.target*b.median(r.name, best)
		target = fmt.Sprintf("at least %g: %s", r.target, verdict(met))
	case r.target > 0:
		ratio := b.median(r.name, ours) / b.median(r.name, typeScript)
		target = fmt.Sprintf("%.2f of the TypeScript SDK's, at most %.2f: %s",
			ratio, r.target, verdict(ratio <= r.target))
	}
	return append(cells, ceiling, b.ratio(r.name, ours, best), target)
}

// best returns the peer with the highest rate or the lowest cost.
func (b *bench) best(r row) string {
	best := typeScript
	for _, name := range []string{goSDK, mcpGo} {
		if b.median(r.name, name) > b.median(r.name, best) == r.rate {
			best = name
		}
	}
	return best
}

// ratio shows the ratio of two medians, and its range over the pairs of samples.
func (b *bench) ratio(row, column, to string) string {
	var ratios []float64
	for i, sample := range b.samples[cell{row, column}] {
		ratios = append(ratios, sample/b.samples[cell{row, to}][i])
	}
	ofMedians := b.median(row, column) / b.median(row, to)
	return fmt.Sprintf("%.2f (%.2f to %.2f)", ofMedians, slices.Min(ratios), slices.Max(ratios))
}

func (b *bench) median(row, column string) float64 { return median(b.samples[cell{row, column}]) }

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	if n := len(sorted); n > 0 {
		return (sorted[(n-1)/2] + sorted[n/2]) / 2
	}
	return math.NaN()
}

func figure(value float64) string {
	if value < 100 {
		return fmt.Sprintf("%.1f", value)
	}
	return fmt.Sprintf("%.0f", value)
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "missed"
}
