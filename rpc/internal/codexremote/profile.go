package codexremote

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// readProfile returns a profile's settings by dotted keys. An app-server takes no --profile, so they
// go into the thread's config. There they would outrank the layers above, so what those set is left out.
func (p *Plan) readProfile(home, name string, above []table) (table, error) {
	if !filepath.IsAbs(home) {
		return nil, errors.New("--profile cannot be applied: Codex did not say where its home is")
	}
	path := filepath.Join(home, name+".config.toml")
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the profile: %w", err)
	}
	var profile table
	if err := toml.Unmarshal(text, &profile); err != nil {
		return nil, fmt.Errorf("read the profile %s: %w", path, err)
	}
	for _, key := range processKeys() {
		if profile[key] != nil && p.terminal == nil { // The terminal UI reads the profile too.
			return nil, fmt.Errorf("the profile %s sets %s, which a thread cannot take: set it with -c", path, key)
		}
		delete(profile, key)
	}
	dotted := table{}
	flatten(dotted, "", anchor(home, "", profile).(table))
	for _, layer := range above {
		maps.DeleteFunc(dotted, func(key string, _ any) bool { return overrides(layer, key) })
	}
	return dotted, nil
}

// processKeys lists the settings that Codex reads before it has a thread.
func processKeys() []string {
	return strings.Fields(`analytics chatgpt_base_url cli_auth_credentials_store forced_chatgpt_workspace_id
		forced_login_method log_dir otel project_root_markers projects sqlite_home`)
}

// overrides reports whether a layer sets a dotted key. Either way to choose a sandbox overrides both.
func overrides(layer table, key string) bool {
	if key == keySandbox || key == keyPermissions {
		return layer[keySandbox] != nil || layer[keyPermissions] != nil
	}
	return lookUp(layer, key) != nil
}

// flatten adds a table's values to dotted. A table stays whole if a dotted key cannot spell its names.
func flatten(dotted table, prefix string, t table) {
	hasDot := func(name string) bool { return strings.Contains(name, ".") }
	for name, value := range t {
		if inner, ok := value.(table); ok && !slices.ContainsFunc(slices.Collect(maps.Keys(inner)), hasDot) {
			flatten(dotted, prefix+name+".", inner)
		} else {
			dotted[prefix+name] = value
		}
	}
}

// anchor makes the paths in a value absolute. Those of a profile start at Codex's home,
// but those of a thread's config at the thread's folder. name is the value's key.
func anchor(home, name string, value any) any {
	switch value := value.(type) {
	case table:
		for key, inner := range value {
			if key != "env" && key != "set" { // These hold variables, whatever their names.
				value[key] = anchor(home, key, inner)
			}
		}
	case []any:
		for i, inner := range value {
			value[i] = anchor(home, name, inner)
		}
	case string:
		if strings.HasSuffix(name, "_file") || slices.Contains(pathKeys(), name) {
			return resolve(home, value)
		}
	}
	return value
}

func pathKeys() []string { return []string{"model_catalog_json", "path", "writable_roots"} }
