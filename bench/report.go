package main

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
)

// report is the results, and the targets that they are held against.
type report struct {
	results []result
	targets []string
}

func (r *report) add(one result) {
	if one.name != "" {
		r.results = append(r.results, one)
	}
}

// atMost records a ratio with its target. It is left out if either side was not measured.
func (r *report) atMost(target float64, what string, ours, theirs float64) {
	if ours == 0 || theirs == 0 {
		return
	}
	verdict := "holds"
	if ours/theirs > target {
		verdict = "MISSED"
	}
	r.targets = append(r.targets, fmt.Sprintf("%s\t%.2f\t%.2f\t%s", what, ours/theirs, target, verdict))
}

// ratio records one that has no target.
func (r *report) ratio(what string, ours, theirs float64) {
	if ours != 0 && theirs != 0 {
		r.targets = append(r.targets, fmt.Sprintf("%s\t%.2f\t-\t", what, ours/theirs))
	}
}

// withinMemory records the highest peak of some runs against the limit of 512 MB.
func (r *report) withinMemory(what string, results ...result) {
	var peak float64
	for _, one := range results {
		peak = max(peak, one.memoryMB)
	}
	r.atMost(1, what+": peak memory / 512 MB", peak, 512)
}

func (r *report) print() {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "\nWork\tSeconds\tCPU-s\tPeak MB\tFiles MB")
	for _, one := range r.results {
		cost := fmt.Sprintf("%.2f\t%.0f", one.cpu, one.memoryMB)
		if strings.HasSuffix(one.name, "Spark") { // its JVM is not the process that was measured
			cost = "-\t-"
		}
		fmt.Fprintf(out, "%s\t%.2f\t%s\t%.0f\n", one.name, one.seconds, cost, one.outputMB)
	}
	fmt.Fprintln(out, "\nRatio\tMeasured\tAt most\t")
	for _, line := range r.targets {
		fmt.Fprintln(out, line)
	}
	_ = out.Flush()
}
