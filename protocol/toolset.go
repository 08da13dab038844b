package protocol

import "encoding/json"

// MethodToolsetsList asks the toolsets to describe themselves.
const MethodToolsetsList = "toolsets/list"

// ToolsetListParams are the params of toolsets/list.
type ToolsetListParams struct {
	// Locale is a language tag such as "uk-UA". The default is English.
	Locale string `json:"locale,omitempty" jsonschema:"nullable"`
}

// ToolsetList is the result of toolsets/list, by name.
type ToolsetList struct {
	Toolsets []Toolset `json:"toolsets"`
}

// Toolset describes a toolset to a person who picks or sets up tools.
type Toolset struct {
	Name string `json:"name"`
	// Type is the value of "type" in the toolset's tables in the config file, if it has any.
	Type string `json:"type,omitempty"`
	// Locale is the language that the texts are in.
	Locale      string `json:"locale"`
	DisplayName string `json:"displayName"`
	Description string `json:"description"`
	Category    string `json:"category"`
	// Icon is a plain word, such as "image", for the host to map to a picture.
	Icon  string     `json:"icon"`
	Tools []ToolName `json:"tools"`
	// ConfigSchema is the JSON Schema of its settings, with titles and defaults.
	ConfigSchema json.RawMessage `json:"configSchema"`
	// UIHints are the fields of a settings form, in order.
	UIHints []FieldHint `json:"uiHints"`
	// Instructions is its usage note for the model, which is not translated.
	Instructions string `json:"instructions,omitempty"`
}

// ToolName gives a tool a name for people.
type ToolName struct {
	Name        string `json:"name"`
	DisplayName string `json:"displayName"`
}

// FieldHint says how to draw one property of a config schema.
type FieldHint struct {
	Key    string `json:"key"`
	Widget string `json:"widget" jsonschema:"enum=text,enum=url,enum=number,enum=switch,enum=select,enum=connection,enum=json"`
	// Placeholder is shown in an empty field.
	Placeholder string `json:"placeholder,omitempty"`
	// Labels name the choices of a select, by their values.
	Labels map[string]string `json:"labels,omitempty"`
	// Advanced fields may start out hidden.
	Advanced bool `json:"advanced,omitzero"`
}
