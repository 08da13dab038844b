package config

import "github.com/pelletier/go-toml/v2"

// Outline returns one TOML text with the names that all the config's files define: its built-ins, its
// tools with their types, and its connections.
func (c *Config) Outline() ([]byte, error) {
	type table struct {
		Type string `toml:"type"`
	}
	tablesIn := func(key string) map[string]table {
		tables := map[string]table{}
		for _, at := range c.root.member(key).all() {
			tables[at.key] = table{at.member("type").text()}
		}
		return tables
	}
	return toml.Marshal(struct {
		Builtins    []string         `toml:"builtins"`
		Tools       map[string]table `toml:"tools"`
		Connections map[string]table `toml:"connections"`
	}{c.settings.Builtins, tablesIn("tools"), tablesIn("connections")})
}
