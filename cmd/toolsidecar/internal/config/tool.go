package config

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// toolType holds the keys of one type of tool. It embeds commonKeys.
type toolType interface {
	common() *commonKeys
	// add checks the tool and puts it in the config.
	add(c *Config, t *tool) error
}

// toolTypes returns an empty value of each type, by its name in the file.
func toolTypes() map[string]toolType {
	return map[string]toolType{
		"command": &commandKeys{},
		"image":   &imageKeys{},
		"mcp":     &mcpKeys{},
		"program": &programKeys{},
		"prompt":  &promptKeys{},

		"hierarchical_document": &searchKeys{},
		"vectorstore":           &searchKeys{},
	}
}

func typeNames() []string { return slices.Sorted(maps.Keys(toolTypes())) }

// commonKeys are the keys that a tool of any type takes.
type commonKeys struct {
	Type           string                `json:"type"`
	Description    string                `json:"description,omitempty"`
	Approval       bool                  `json:"approval,omitzero"`
	ReadOnly       bool                  `json:"read_only,omitzero"`
	Resumable      bool                  `json:"resumable,omitzero"`
	Asks           bool                  `json:"asks,omitzero"`
	Timeout        duration              `json:"timeout,omitzero"`
	Defer          bool                  `json:"defer,omitzero"`
	AllowedCallers []protocol.CallerType `json:"allowed_callers,omitempty"`
	OutputSchema   schemaValue           `json:"output_schema,omitzero"`
	Connection     string                `json:"connection,omitempty"`

	Background      bool  `json:"background,omitzero"`
	BackgroundAfter delay `json:"background_after,omitzero"`

	Rules        ruleList `json:"rules,omitempty"`
	ApprovalText string   `json:"approval_text,omitempty"`
	Preview      []string `json:"preview,omitempty" jsonschema:"minItems=1"`
	Remember     bool     `json:"remember,omitzero"`
	RememberBy   []string `json:"remember_by,omitempty"`

	Guardrails       guardrailList `json:"guardrails,omitempty"`
	GuardrailTimeout duration      `json:"guardrail_timeout,omitzero"`
}

// GetFieldDocString gives each key its description in the JSON Schema.
func (commonKeys) GetFieldDocString(field string) string {
	return map[string]string{
		"Description":  "What the tool does, for the model.",
		"Approval":     "A person approves each call before it runs.",
		"Rules":        "Verdicts by a call's arguments. The strictest that fits wins; with none, approval decides.",
		"ApprovalText": "The title of the approval's question. {name} stands for an argument.",
		"Preview":      "A program whose output the approval's question shows. {name} stands for an argument.",
		"Remember":     "A person may have an approval remembered for the thread. Default: true.",
		"RememberBy": "The arguments whose values a remembered approval is limited to. " +
			"Default: those with an enum, a const or a boolean.",
		"ReadOnly":  "The tool has no effects, so its calls are not journalled.",
		"Resumable": "A call that was cut off at a question may run again from the top.",
		"Asks":      "The tool may ask a person questions while it runs.",
		"Timeout": "How long a call may run, not counting waits for a person. " +
			"Default: 60s, or 24h with background.",
		"Background":      "A call that takes long goes on as a job, and its outcome comes later.",
		"BackgroundAfter": "How long a call may run before it becomes a job. Default: 10s.",
		"Defer":           "Codex leaves the tool out of the prompt until the model searches for it.",
		"AllowedCallers":  "Who may call the tool. Default: direct.",
		"OutputSchema":    "The JSON Schema of the result: a table, or a JSON file's path.",
		"Connection":      "The connection whose credential the tool needs.",
		"Guardrails":      "Checks of the tool's input and output, run in order.",
		"GuardrailTimeout": "How long one guardrail, rule's command or preview may take. " +
			"Default: 10s, or timeout if that is shorter.",
	}[field]
}

func (k *commonKeys) common() *commonKeys { return k }

// tool is a [tools.NAME] table that is being read.
type tool struct {
	name    string
	table   *node
	options []dyntools.Option
	// byArguments are the options that may name arguments. Unlike the others, they cannot be checked
	// without the tool's schema.
	byArguments []dyntools.Option
	// path is the PATH that the tool's env sets, if any.
	path string
	// arguments are the names that args or input_schema declares.
	arguments []string
	// uses are the commands that a call of the tool may run.
	uses []scriptUse
	// parts are checked one by one if the whole tool is refused, to find the line at
	// fault. A config without errors therefore compiles each schema only once.
	parts []part
}

func (c *Config) addTool(table *node) error {
	keys, err := decodeTool(table)
	if err != nil {
		return err
	}
	t := &tool{name: table.key, table: table}
	c.noteConnections(table)
	c.requireScripts(t)
	if err := c.readConnection(t, keys.common()); err != nil {
		return err
	}
	if err := c.claimName(table.key, table); err != nil {
		return table.faultf("%v", err)
	}
	if err := c.readOptions(t, keys.common()); err != nil {
		return err
	}
	if keys.common().Type != "mcp" {
		t.options = append(t.options, t.byArguments...)
	}
	describesItself := slices.Contains([]string{"image", "mcp", "program"}, keys.common().Type)
	if keys.common().Description == "" && !describesItself {
		c.warnf(table, "it has no description, so the model cannot tell what it does")
	}
	c.toolTables = append(c.toolTables, toolTable{table, keys.common()})
	return keys.add(c, t)
}

// decodeTool returns a table's keys as the type that it names.
func decodeTool(table *node) (toolType, error) {
	if table.kind != '{' {
		return nil, table.faultf("must be a table, not %s; a tool begins with [tools.NAME]", table.describe())
	}
	if table.member("type") == nil {
		return nil, missingType(table)
	}
	var name string
	if err := table.member("type").decode(&name); err != nil {
		return nil, err
	}
	keys := toolTypes()[name]
	if keys == nil {
		return nil, table.member("type").faultf("unknown type %q; %s", name, suggest(name, typeNames()))
	}
	if err := checkOtherTypesKeys(table, name); err != nil {
		return nil, err
	}
	keys.common().Remember = true
	return keys, table.decode(keys)
}

func missingType(table *node) error {
	for _, entry := range table.all() {
		if _, ok := closest(entry.key, []string{"type"}); ok {
			return unknownKey(entry, []string{"type"})
		}
		if entry.member("type") != nil && entry.member("description") != nil && len(table.all()) == 1 {
			return table.faultf("it has no type, but holds a table %q; a tool's name cannot have a dot", entry.key)
		}
	}
	if table.member("tools") != nil {
		return table.faultf(`it has settings for a server's tools, but no type = "mcp"; is the server's name misspelt?`)
	}
	if table.member("approval") != nil && table.member("description") == nil {
		return table.faultf("it has no type; the settings of an MCP server's tool go in [tools.SERVER.tools.TOOL]")
	}
	return table.faultf("it has no type; %s", suggest("", typeNames()))
}

// checkOtherTypesKeys refuses a key that only another type of tool takes.
func checkOtherTypesKeys(table *node, own string) error {
	keys := func(name string) []string { return keysOf(reflect.TypeOf(toolTypes()[name]).Elem()) }
	ownKeys := keys(own)
	if err := checkMisplacedInclude(table.member("include")); err != nil {
		return err
	}
	if own == "mcp" {
		if err := checkServerShape(table, ownKeys); err != nil {
			return err
		}
	}
	for _, entry := range table.all() {
		if slices.Contains(ownKeys, entry.key) {
			continue
		}
		for _, other := range typeNames() {
			if slices.Contains(keys(other), entry.key) {
				return entry.faultf("this key is for tools of type %q, not %q", other, own)
			}
		}
	}
	return nil
}

func (c *Config) readOptions(t *tool, keys *commonKeys) error {
	if err := checkBackgroundAfter(t.table, keys); err != nil {
		return err
	}
	c.warnOfEarlyTimeout(t.table, keys)
	use := func(key string, set bool, option dyntools.Option) {
		if set {
			t.options = append(t.options, option)
			t.parts = append(t.parts, part{at: t.table.member(key), option: option})
		}
	}
	use("approval", keys.Approval, dyntools.Approval())
	use("remember", !keys.Remember, dyntools.NeverRemember())
	use("read_only", keys.ReadOnly, dyntools.ReadOnly())
	use("resumable", keys.Resumable, dyntools.Resumable())
	use("asks", keys.Asks, dyntools.Asks())
	use("defer", keys.Defer, dyntools.Defer())
	use("timeout", keys.Timeout != 0, dyntools.Timeout(time.Duration(keys.Timeout)))
	use("background", keys.Background, dyntools.Background())
	use("background_after", keys.BackgroundAfter.set, dyntools.BackgroundAfter(keys.BackgroundAfter.span))
	use("guardrail_timeout", keys.GuardrailTimeout != 0,
		dyntools.GuardrailTimeout(time.Duration(keys.GuardrailTimeout)))
	use("allowed_callers", keys.AllowedCallers != nil, dyntools.AllowCallers(keys.AllowedCallers...))
	if at := t.table.member("output_schema"); at != nil {
		schema, err := c.readSchema(at)
		if err != nil {
			return err
		}
		if err := c.checkSchema(at, schema); err != nil {
			return err
		}
		use("output_schema", true, dyntools.OutputSchema(schema.json()))
	}
	if err := c.readApprovalKeys(t, keys); err != nil {
		return err
	}
	return c.readGuardrails(t, keys.Guardrails)
}
