package config

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/invopop/jsonschema"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/command"
	"github.com/toolsidecar/toolsidecar/dyntools/notify"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// notifyKeys are the keys of a [[notify]] table.
type notifyKeys struct {
	On topicList `json:"on,omitempty"`

	Command []string          `json:"command,omitempty" jsonschema:"minItems=1,oneof_required=command"`
	Env     map[string]string `json:"env,omitempty"`
	PassEnv []string          `json:"pass_env,omitempty"`

	URL       string `json:"url,omitempty" jsonschema:"oneof_required=url"`
	URLEnv    string `json:"url_env,omitempty" jsonschema:"oneof_required=url_env"`
	SecretEnv string `json:"secret_env,omitempty"`
	Format    string `json:"format,omitempty" jsonschema:"enum=json,enum=slack"`
	AllowHTTP bool   `json:"allow_http,omitzero"`
}

// GetFieldDocString gives each key its description in the JSON Schema.
func (notifyKeys) GetFieldDocString(field string) string {
	return map[string]string{
		"On":        "What to tell of. Default: all.",
		"Command":   "A program and its words, run with no shell. It gets each notification as JSON on stdin.",
		"Env":       "command: variables to set for it.",
		"PassEnv":   "command: names of the sidecar's variables to pass on, besides the ordinary settings of a login.",
		"URL":       "The address to which each notification is posted.",
		"URLEnv":    "The sidecar's variable that holds the address, for one that is a secret.",
		"SecretEnv": "url: the sidecar's variable that holds the signing secret, which is whsec_ and then base64.",
		"Format":    "url: with slack, the body is a message for a chat's incoming webhook. Default: json.",
		"AllowHTTP": "url: let notifications go over plain HTTP to other machines.",
	}[field]
}

// topicList is a list of topics, or one topic by itself.
type topicList []protocol.Topic

func (topicList) wanted() string { return `a list of topics such as ["question", "unknown"]` }

func (l *topicList) UnmarshalJSON(raw []byte) error {
	var topic protocol.Topic
	if json.Unmarshal(raw, &topic) != nil {
		return json.Unmarshal(raw, (*[]protocol.Topic)(l))
	}
	*l = topicList{topic}
	return nil
}

// JSONSchema describes both forms.
func (topicList) JSONSchema() *jsonschema.Schema {
	topic := &jsonschema.Schema{Type: "string"}
	for _, name := range protocol.Topics() {
		topic.Enum = append(topic.Enum, name)
	}
	list := &jsonschema.Schema{Type: "array", Items: topic, MinItems: new(uint64(1))}
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{list, topic}}
}

// checkNotifyShape names the right key for those that people try first. It runs before the file is decoded.
// It also refuses a string in the wrong place, which decoding would quote although it may hold a secret.
func checkNotifyShape(root *node) error {
	list := root.member("notify")
	if list != nil && list.kind != '[' {
		return list.faultf("must be a list of tables, each with the header [[notify]]")
	}
	for _, table := range list.all() {
		if table.kind != '{' {
			return table.faultf("must be a table, with the header [[notify]]")
		}
		for _, at := range table.all() {
			switch {
			case at.key == "command" && at.kind != '[':
				return at.faultf(`must be a list of strings such as ["./tell.sh", "--loud"]`)
			case hasWord("secret signing_secret webhook_secret token key", at.key):
				return at.faultf("unknown key; secrets do not go in the config; " +
					"name the variable that holds it with secret_env")
			case hasWord("secret_file secret_command signing_secret_env from_env connection", at.key):
				return at.faultf("unknown key; name the variable that holds the signing secret with secret_env")
			case hasWord("events event topics when", at.key):
				return at.faultf(`unknown key; did you mean "on"?`)
			case hasWord("webhook webhook_url", at.key):
				return at.faultf(`unknown key; did you mean "url"?`)
			}
		}
	}
	return nil
}

// addTargets reads the [[notify]] tables.
func (c *Config) addTargets(root *node) error {
	var faults []error
	for i, table := range root.member("notify").all() {
		faults = append(faults, c.addTarget(table, c.settings.Notify[i]))
	}
	return errors.Join(faults...)
}

func (c *Config) addTarget(table *node, k notifyKeys) error {
	if err := cmp.Or(checkDestination(table), checkTopics(table.member("on"), k.On)); err != nil {
		return err
	}
	build := c.webhookTarget
	if table.member("command") != nil {
		build = c.commandTarget
	}
	target, err := build(table, k)
	if fault, ok := errors.AsType[*dyntools.ConfigError](err); ok {
		return table.nearest(fault.Key).faultf("%v", fault.Err)
	} else if err != nil {
		return err
	}
	target.On = k.On
	target.Name = fmt.Sprintf("%s (%s)", table.path(), target.Name)
	c.targets = append(c.targets, target)
	return nil
}

// checkDestination checks that a table names one place, and has only the keys that go with that.
func checkDestination(table *node) error {
	isOther := func(at *node) bool { return !hasWord("command url url_env", at.key) }
	places := slices.DeleteFunc(slices.Clone(table.all()), isOther)
	switch {
	case len(places) == 0:
		return table.faultf("it needs one of command, url and url_env")
	case len(places) > 1:
		return places[1].faultf("the table has %s already; give each place a table of its own", places[0].key)
	}
	isCommand := places[0].key == "command"
	for _, at := range table.all() {
		switch {
		case isCommand && hasWord("secret_env format allow_http", at.key):
			return at.faultf("this key goes with url, not with command")
		case !isCommand && hasWord("env pass_env", at.key):
			return at.faultf("this key goes with command, not with %s", places[0].key)
		}
	}
	return nil
}

func checkTopics(at *node, topics topicList) error {
	var known []string
	for _, topic := range protocol.Topics() {
		known = append(known, string(topic))
	}
	if at != nil && len(topics) == 0 {
		return at.faultf("it is empty; leave it out for all topics, or choose from %s", strings.Join(known, ", "))
	}
	for i, topic := range topics {
		if !slices.Contains(protocol.Topics(), topic) {
			return at.nearest(strconv.Itoa(i)).faultf("unknown topic %q; %s", topic, suggest(string(topic), known))
		}
	}
	return nil
}

func (c *Config) commandTarget(table *node, k notifyKeys) (dyntools.Target, error) {
	config := notify.CommandConfig{Command: k.Command, Dir: table.dir(), Env: k.Env, PassEnv: k.PassEnv}
	target, err := notify.Command(config)
	if err == nil {
		c.warnIf(func() error { return c.checkProgram(table.member("command"), k.Command[0], k.Env["PATH"]) })
		use := c.noteAsWritten(table, command.Config{Command: k.Command, Env: k.Env})
		send := target.Send
		target.Send = func(ctx context.Context, notification protocol.Notification) error {
			if err := c.checkUses("", use); err != nil {
				return err
			}
			return send(ctx, notification)
		}
	}
	return target, err
}

// webhookTarget fails for a fault in the file. A fault in a variable is only a warning, since other
// processes may have it right. This one then stores the notifications, and leaves them to those.
func (c *Config) webhookTarget(table *node, k notifyKeys) (dyntools.Target, error) {
	target, err := c.declaredWebhook(table, k)
	if err != nil {
		return target, err
	}
	if k.SecretEnv == "" && k.Format != string(notify.Slack) {
		c.warnf(table, "it has no secret_env, so its notifications are not signed")
	}
	filled, err := k.filledWebhook(table)
	if err != nil {
		c.warnIf(func() error { return err })
		target.Send = func(context.Context, protocol.Notification) error { return err }
	} else {
		target.Send = filled.Send
	}
	target.Secrets = append(target.Secrets, filled.Secrets...)
	for _, name := range k.secretVariables() {
		target.Secrets = append(target.Secrets, variable(name))
	}
	return target, nil
}

// declaredWebhook checks what the file says, and returns a target whose Key is the same whatever
// the variables hold. So notifications that wait still go out after a secret address is replaced.
func (c *Config) declaredWebhook(table *node, k notifyKeys) (dyntools.Target, error) {
	err := cmp.Or(
		checkVariableName(table.member("url_env"), k.URLEnv),
		checkVariableName(table.member("secret_env"), k.SecretEnv))
	if err != nil {
		return dyntools.Target{}, err
	}
	config := notify.WebhookConfig{URL: k.URL, Format: notify.Format(k.Format), AllowHTTP: k.AllowHTTP}
	if k.URLEnv == "" {
		return notify.Webhook(config)
	}
	config.URL = "https://variable.invalid" // It stands in while the other keys are checked.
	target, err := notify.Webhook(config)
	return dyntools.Target{Key: fmt.Sprintf("%s %s %q", target.Key, k.URLEnv, c.Path), Name: "$" + k.URLEnv}, err
}

// filledWebhook returns the target with the values of its variables.
func (k notifyKeys) filledWebhook(table *node) (dyntools.Target, error) {
	const consequence = "so this process cannot send these notifications"
	switch {
	case k.URLEnv != "" && variable(k.URLEnv) == "":
		return dyntools.Target{}, table.member("url_env").faultf("%s is not set, %s", k.URLEnv, consequence)
	case k.SecretEnv != "" && variable(k.SecretEnv) == "":
		return dyntools.Target{}, table.member("secret_env").faultf("%s is not set, %s", k.SecretEnv, consequence)
	}
	target, err := notify.Webhook(notify.WebhookConfig{
		URL:       cmp.Or(k.URL, variable(k.URLEnv)),
		Format:    notify.Format(k.Format),
		Secret:    variable(k.SecretEnv),
		AllowHTTP: k.AllowHTTP,
	})
	if fault, ok := errors.AsType[*dyntools.ConfigError](err); ok {
		return target, table.nearest(fault.Key+"_env").faultf("its value is wrong, %s: %v", consequence, fault.Err)
	}
	return target, err
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// checkVariableName does not quote a wrong name, which may be the secret itself.
func checkVariableName(at *node, name string) error {
	isName, _ := regexp.MatchString(`^[A-Za-z_]\w*$`, name)
	if at != nil && (!isName || strings.HasPrefix(name, "whsec_")) {
		return at.faultf("it must be the name of a variable, with no $, and not its value")
	}
	return nil
}

func (k notifyKeys) secretVariables() []string {
	return slices.DeleteFunc([]string{k.URLEnv, k.SecretEnv}, func(name string) bool { return name == "" })
}

// withoutNotifySecrets returns env without the variables from which [[notify]] tables read secrets.
func (c *Config) withoutNotifySecrets(env []string) []string {
	for _, k := range c.settings.Notify {
		env = slices.DeleteFunc(env, func(entry string) bool {
			name, _, _ := strings.Cut(entry, "=")
			isIt := func(secret string) bool { return strings.EqualFold(secret, name) } // Windows ignores case.
			return slices.ContainsFunc(k.secretVariables(), isIt)
		})
	}
	return env
}
