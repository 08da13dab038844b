package protocol

// The sidecar's own tools through which a Codex thread reaches a tool that it was not declared.
// Each is declared both at the top level and in [Namespace].
const (
	ToolFindTools = "find_tools"
	ToolCallTool  = "call_tool"
)

// ToolVersions maps the name of each tool that a thread may call to a digest of what a model sees of it.
type ToolVersions map[string]string

// ToolNotice tells a model which tools were added, changed or removed since it was last told.
type ToolNotice struct {
	// Text is empty if nothing has changed. Of the tools it has only names.
	Text string
	// Versions are the tools as the model knows them once it has the text.
	Versions ToolVersions
}

// ToolsetCost is what a toolset's tools add to the declaration of a Codex thread.
type ToolsetCost struct {
	Name string
	// Tools gives the size in bytes of each tool that a model may call. One that Codex defers has 0.
	Tools map[string]int
	// Bytes is their sum.
	Bytes int
	// LeftOut says that the toolset is left to find_tools, so that a thread does not pay for it.
	LeftOut bool
}

// Costs lists what each toolset costs, largest first.
type Costs struct {
	Toolsets []ToolsetCost
	// Limit is how many bytes of them are declared at most.
	Limit int
	// OwnTools counts the sidecar's own tools. OwnBytes is what they add, with the namespace that
	// holds them, and InstructionBytes what the instructions do. Neither counts toward the limit.
	OwnTools, OwnBytes, InstructionBytes int
}

// DeclaredBytes returns what the toolsets cost that are not left to find_tools.
func (c Costs) DeclaredBytes() (bytes int) {
	for _, set := range c.Toolsets {
		if !set.LeftOut {
			bytes += set.Bytes
		}
	}
	return bytes
}
