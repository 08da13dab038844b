package config

import "github.com/toolsidecar/toolsidecar/dyntools/prompt"

// promptKeys are the keys of type = "prompt".
type promptKeys struct {
	commonKeys
	inputKeys
	Template string `json:"template"`
}

// GetFieldDocString gives each key its description in the JSON Schema.
func (promptKeys) GetFieldDocString(field string) string {
	return map[string]string{
		"Template": "The text that a call returns, as a template over its arguments.",
	}[field]
}

func (k *promptKeys) add(c *Config, t *tool) error {
	in, err := c.readInput(t)
	switch {
	case err != nil:
		return err
	case len(in.dashed) > 0:
		return in.dashed[0].faultf(`allow_dash is for tools of type "command"`)
	case len(in.flags) > 0:
		return in.flags[0].faultf(`flag is for tools of type "command"`)
	case t.table.member("output_schema") != nil:
		return t.table.member("output_schema").faultf("a prompt returns text, which no schema describes")
	}
	made, err := prompt.New(prompt.Config{
		Name:        t.name,
		Description: k.Description,
		Template:    k.Template,
		InputSchema: in.schema,
		Options:     t.options,
	})
	if err != nil {
		return t.locate(err)
	}
	c.tools = append(c.tools, made)
	c.warnIf(func() error { return in.checkPlaceholders(t.table.member("template"), k.Template) })
	return nil
}
