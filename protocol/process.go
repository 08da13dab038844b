package protocol

// InitializeParams are the params of initialize.
type InitializeParams struct {
	ClientInfo *Peer `json:"clientInfo,omitempty"`
}

// Peer names a program at one end of the connection.
type Peer struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
}

// InitializeResult is the result of initialize.
type InitializeResult struct {
	ServerInfo      Peer       `json:"serverInfo"`
	ProtocolVersion int        `json:"protocolVersion"`
	AgentID         string     `json:"agentId"`
	Reconciled      Reconciled `json:"reconciled"`
}

// Reconciled counts the calls that this process found, when it started, left behind by
// processes that had ended.
type Reconciled struct {
	// Detached counts calls that can go on.
	Detached int `json:"detached"`
	// Cancelled counts questions that were lost with their tool.
	Cancelled int `json:"cancelled"`
	// Unknown counts calls that were cut off.
	Unknown int `json:"unknown"`
}

// Status is the result of status: one process's live counts.
type Status struct {
	Tasks        int `json:"tasks"`
	Responses    int `json:"responses"`
	Publications int `json:"publications"`
	Interactions int `json:"interactions"`
	Generations  int `json:"generations"`
}
