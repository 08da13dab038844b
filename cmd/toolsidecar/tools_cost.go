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
	fmt.Println()
	const heading = "TOOLSET\tTOOLS\tCOST\tIN A CODEX THREAD"
	err := printTable(heading, costs.Toolsets, func(set protocol.ToolsetCost) []string {
		reach := "declared"
		if set.LeftOut {
			reach = "left to " + protocol.ToolFindTools
		}
		return []string{set.Name, strconv.Itoa(len(set.Tools)), humanize.Bytes(uint64(set.Bytes)), reach}
	})
	if err != nil {
		return err
	}
	var declared uint64
	for _, set := range costs.Toolsets {
		if !set.LeftOut {
			declared += uint64(set.Bytes)
		}
	}
	const total = "\nThe declared tools cost %s, and declared_tools_limit is %s.\n"
	_, err = fmt.Printf(total, humanize.Bytes(declared), humanize.Bytes(uint64(costs.Limit)))
	return err
}
