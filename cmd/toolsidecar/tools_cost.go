package main

import (
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// costCell says what a tool adds to a request when it is declared. One that only a program
// may call counts in the description of the tool that runs programs.
func costCell(costs protocol.Costs, tool string) string {
	for _, set := range costs.Toolsets {
		switch bytes, found := set.Tools[tool]; {
		case found && bytes == 0:
			return "deferred"
		case found:
			return humanize.Bytes(uint64(bytes))
		}
	}
	return "-"
}

func printToolsetCosts(costs protocol.Costs) error {
	size := func(bytes int) string { return humanize.Bytes(uint64(bytes)) }
	var rows [][]string
	for _, set := range costs.Toolsets {
		rows = append(rows, []string{set.Name, strconv.Itoa(len(set.Tools)), size(set.Bytes), reachOf(set)})
	}
	rows = append(rows,
		[]string{"(the sidecar's own)", strconv.Itoa(costs.OwnTools), size(costs.OwnBytes), "declared"},
		[]string{"(instructions)", "-", size(costs.InstructionBytes), "sent"},
	)
	fmt.Println()
	const heading = "TOOLSET\tTOOLS\tCOST\tIN A CODEX THREAD"
	if err := printTable(heading, rows, func(row []string) []string { return row }); err != nil {
		return err
	}
	declared := costs.DeclaredBytes()
	total := declared + costs.OwnBytes + costs.InstructionBytes
	const summary = "\nEach request grows by about %s. Of that, %s count toward declared_tools_limit, which is %s.\n"
	_, err := fmt.Printf(summary, size(total), size(declared), size(costs.Limit))
	return err
}

// reachOf says how a Codex thread gets a toolset's tools.
func reachOf(set protocol.ToolsetCost) string {
	deferred := 0
	for _, bytes := range set.Tools {
		if bytes == 0 {
			deferred++
		}
	}
	switch {
	case set.LeftOut:
		return "left to " + protocol.ToolFindTools
	case deferred == len(set.Tools):
		return "deferred"
	case deferred > 0:
		return fmt.Sprintf("%d declared, %d deferred", len(set.Tools)-deferred, deferred)
	}
	return "declared"
}
