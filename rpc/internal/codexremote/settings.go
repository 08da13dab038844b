package codexremote

import (
	"fmt"
	"maps"
	"strings"
)

// table is a part of Codex's config.
type table = map[string]any

// settings are Codex's config, as a local Codex would have it.
type settings struct {
	// effective is what the app-server has read.
	effective table
	// flags holds what -c has set.
	flags table
	// profile holds what --profile adds, by dotted keys.
	profile table
}

type configResult struct {
	Config table `json:"config"`
	Layers []struct {
		Name struct {
			Type string `json:"type"`
		} `json:"name"`
		Config         table  `json:"config"`
		DisabledReason string `json:"disabledReason"`
	} `json:"layers"`
}

func (a *Adapter) readSettings(folder string) (settings, error) {
	read, err := ask[configResult](a, "config/read", struct {
		Cwd           string `json:"cwd"`
		IncludeLayers bool   `json:"includeLayers"`
	}{folder, true})
	if err != nil {
		return settings{}, fmt.Errorf("read Codex's config: %w", err)
	}
	s := settings{effective: read.Config}
	var aboveProfile []table
	for _, layer := range read.Layers {
		if layer.Name.Type == "sessionFlags" {
			s.flags = layer.Config
		}
		if layer.DisabledReason == "" && (layer.Name.Type == "sessionFlags" || layer.Name.Type == "project") {
			aboveProfile = append(aboveProfile, layer.Config)
		}
	}
	if name := a.plan.job.Profile; name != "" {
		a.mu.Lock()
		home := a.home
		a.mu.Unlock()
		s.profile, err = a.plan.readProfile(home, name, aboveProfile)
	}
	return s, err
}

// value returns that of a dotted key, or nil.
func (s settings) value(key string) any {
	if inProfile := nest(s.profile, key); inProfile != nil {
		return inProfile
	}
	return lookUp(s.effective, key)
}

func (s settings) provider() any {
	if provider := s.value("model_provider"); provider != nil {
		return provider
	}
	return "openai"
}

func (s settings) writableRoots() []string {
	var roots []string
	listed, _ := s.value(keyWritableRoots).([]any)
	for _, entry := range listed {
		if root, ok := entry.(string); ok {
			roots = append(roots, root)
		}
	}
	return roots
}

// named reports whether this run sets a dotted key, with -c or with its profile.
func (s settings) named(key string) bool {
	return lookUp(s.flags, key) != nil || nest(s.profile, key) != nil
}

// threadConfig returns what a thread adds to the app-server's config.
func (s settings) threadConfig(trustsHooks bool) table {
	config := table{}
	maps.Copy(config, s.profile)
	if trustsHooks {
		config["bypass_hook_trust"] = true
	}
	return config
}

// lookUp returns what nested tables hold at a dotted key, or nil.
func lookUp(t table, key string) any {
	name, rest, deeper := strings.Cut(key, ".")
	if !deeper {
		return t[name]
	}
	inner, _ := t[name].(table)
	if inner == nil {
		return nil
	}
	return lookUp(inner, rest)
}

// nest returns what a table of dotted keys holds at a key or under it, or nil.
func nest(dotted table, key string) any {
	if value, ok := dotted[key]; ok {
		return value
	}
	inner := table{}
	for other := range dotted {
		if rest, ok := strings.CutPrefix(other, key+"."); ok {
			name, _, _ := strings.Cut(rest, ".")
			inner[name] = nest(dotted, key+"."+name)
		}
	}
	if len(inner) == 0 {
		return nil
	}
	return inner
}
