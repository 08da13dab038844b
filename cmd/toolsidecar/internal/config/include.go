package config

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// maxIncludes bounds how many files a config may include, with those that they include.
const maxIncludes = 100

// readTree parses a file and those that it includes, and joins them into c.root and c.settings.
// Each node still belongs to its own file, which its errors name and its paths are relative to.
func (c *Config) readTree(file *source) error {
	if err := c.joinFile(file, nil); err != nil {
		return err
	}
	if len(c.files.configs) == 1 {
		return nil
	}
	c.settings = settings{}
	return c.root.decode(&c.settings)
}

// joinFile adds a file to c.root, and then those that it includes. includers lead from the config to it.
func (c *Config) joinFile(file *source, includers []string) error {
	c.files.configs = append(c.files.configs, file.path)
	root, err := parseTOML(file)
	if err != nil {
		return err
	}
	var own settings
	if err := cmp.Or(c.checkProjectKeys(root), checkIncludeShape(root), checkNotifyShape(root)); err != nil {
		return err
	}
	if err := root.decode(&own); err != nil {
		return err
	}
	entries := root.take("include").all()
	if c.root == nil {
		c.root = root
		c.settings = own
	} else if err := c.root.join(root); err != nil {
		return err
	}
	for i, entry := range entries {
		if err := c.include(entry, own.Include[i], append(slices.Clone(includers), file.path)); err != nil {
			return err
		}
	}
	return nil
}

func checkIncludeShape(root *node) error {
	if at := root.member("include"); at != nil && at.kind != '[' {
		return at.faultf(`must be a list of files such as ["team.toml"], not %s`, at.describe())
	}
	return nil
}

// checkMisplacedInclude refuses a list of files that stands under a tool's header, and so belongs to that
// table. An MCP server would take it for the names of tools. at may be nil.
func checkMisplacedInclude(at *node) error {
	if slices.ContainsFunc(at.all(), func(entry *node) bool { return strings.HasSuffix(entry.text(), ".toml") }) {
		return at.faultf("it belongs at the top of the file, before any [table]")
	}
	return nil
}

// include joins the file that an entry names, unless another entry has named it before.
func (c *Config) include(entry *node, name string, includers []string) error {
	path := entry.resolve(name)
	switch first := slices.Index(includers, path); {
	case strings.TrimSpace(name) == "":
		return entry.faultf("it names no file")
	case first >= 0:
		return entry.faultf("the files include each other: %s includes %s",
			strings.Join(includers[first:], " includes "), path)
	case slices.Contains(c.files.configs, path):
		return nil
	case len(c.files.configs) > maxIncludes:
		return entry.faultf("a config may include at most %d files", maxIncludes)
	}
	file, err := c.files.read(path)
	if errors.Is(err, fs.ErrNotExist) && (strings.ContainsAny(name, "*?$") || name[0] == '~') {
		return entry.faultf("cannot read %s: %v; wildcards, ~ and variables are not expanded", path, err)
	}
	if err != nil {
		return entry.faultf("cannot read %s: %v", path, err)
	}
	return c.joinFile(file, includers)
}

// join adds the top level of another file. Lists are put end to end, and tables get each other's entries.
// An entry or a setting that both files have is a fault.
func (n *node) join(other *node) error {
	var faults []error
	for _, added := range other.all() {
		own := n.member(added.key)
		if own == nil || own.literal != nil || added.literal != nil {
			faults = append(faults, n.adopt(added))
			continue
		}
		for _, entry := range added.all() {
			faults = append(faults, own.adopt(entry))
		}
	}
	return errors.Join(faults...)
}

// adopt adds a node of another file as a child. The node keeps its own parent, and so its own path.
func (n *node) adopt(child *node) error {
	key := child.key
	if n.kind == '[' {
		key = strconv.Itoa(len(n.children))
	}
	if first := n.member(key); first != nil {
		return child.faultf("it is defined twice; the first is at %s", first.place())
	}
	if n.byKey == nil {
		n.byKey = map[string]*node{}
	}
	n.children = append(n.children, child)
	n.byKey[key] = child
	return nil
}
