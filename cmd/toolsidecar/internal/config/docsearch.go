package config

import (
	"cmp"
	"net/url"
	"os"

	"github.com/toolsidecar/toolsidecar/dyntools/docsearch"
)

// PDFCommand is the hidden command of toolsidecar in which a PDF is read.
const PDFCommand = "pdf-reader"

// searchKeys are the keys of the types "vectorstore" and "hierarchical_document".
type searchKeys struct {
	commonKeys
	Source              string         `json:"source"`
	Embeddings          *embeddingKeys `json:"embeddings,omitempty"`
	PassageSize         size           `json:"passage_size,omitzero"`
	Encoding            string         `json:"encoding,omitempty"`
	MaxUnpackedSize     size           `json:"max_unpacked_size,omitzero"`
	MaxFileSize         size           `json:"max_file_size,omitzero"`
	InstanceCredentials bool           `json:"instance_credentials,omitzero"`
}

// GetFieldDocString gives each key its description in the JSON Schema.
func (searchKeys) GetFieldDocString(field string) string {
	return map[string]string{
		"Source": "The documents: a path, file://, s3://bucket/prefix/, " +
			"az://container/prefix/ or http(s)://.",
		"Embeddings":  "A model that adds ranking by meaning.",
		"PassageSize": "The longest passage. Default: 2000 bytes.",
		"Encoding":    "The encoding of files that are not Unicode, such as windows-1252.",
		"MaxUnpackedSize": "The most that a download, an archive or a bucket's documents may hold. " +
			"Default: 500MiB.",
		"MaxFileSize":         "The largest document. Default: 32MiB.",
		"InstanceCredentials": "Let S3's credentials come from the role of the instance, container or pod.",
	}[field]
}

type embeddingKeys struct {
	URL            string `json:"url"`
	Model          string `json:"model"`
	Connection     string `json:"connection,omitempty"`
	BatchSize      count  `json:"batch_size,omitzero"`
	QueryPrefix    string `json:"query_prefix,omitempty"`
	DocumentPrefix string `json:"document_prefix,omitempty"`
}

// GetFieldDocString gives each key its description in the JSON Schema.
func (embeddingKeys) GetFieldDocString(field string) string {
	return map[string]string{
		"URL":            "The base address of an API that is compatible with OpenAI's.",
		"Connection":     "The connection that has the key. Default: the tool's.",
		"BatchSize":      "How many passages a request holds. Default: 32.",
		"QueryPrefix":    "What precedes each query, for a model that wants it.",
		"DocumentPrefix": "What precedes each passage, for a model that wants it.",
	}[field]
}

func (k *searchKeys) add(c *Config, t *tool) error {
	if err := k.checkCommon(t.table); err != nil {
		return err
	}
	k.ReadOnly = true // checkCallers needs to know.
	definition := docsearch.Config{
		Name:                t.name,
		Description:         k.Description,
		Source:              k.Source,
		Dir:                 t.table.dir(),
		Hierarchical:        k.Type == "hierarchical_document",
		PassageSize:         int(k.PassageSize),
		Encoding:            k.Encoding,
		MaxUnpackedSize:     int64(k.MaxUnpackedSize),
		MaxFileSize:         int64(k.MaxFileSize),
		InstanceCredentials: k.InstanceCredentials,
		Options:             t.options,
	}
	if err := k.readEmbeddings(c, t, &definition); err != nil {
		return err
	}
	if err := definition.Check(); err != nil {
		return t.locate(err)
	}
	c.searches = append(c.searches, definition)
	c.warnIf(func() error {
		if _, err := os.Stat(definition.LocalPath()); err != nil && definition.LocalPath() != "" {
			at := t.table.member("source")
			return at.faultf("%q cannot be read: %v", definition.LocalPath(), withoutPath(err))
		}
		return nil
	})
	return nil
}

// checkCommon checks that the required keys are there, and refuses the common keys
// that make no sense for a search.
func (k *searchKeys) checkCommon(table *node) error {
	embeddings := table.member("embeddings")
	switch {
	case table.member("source") == nil:
		return table.faultf(`it has no source; add one such as source = "./docs"`)
	case k.Embeddings != nil && (embeddings.member("url") == nil || embeddings.member("model") == nil):
		return embeddings.faultf("it needs both url and model")
	case table.member("output_schema") != nil:
		return table.member("output_schema").faultf("a search has an output schema of its own")
	case table.member("read_only") != nil && !k.ReadOnly:
		return table.member("read_only").faultf("a search is always read-only")
	case k.Asks:
		return table.member("asks").faultf("a search asks no questions")
	case k.Connection != "" && k.Embeddings == nil:
		return table.member("connection").faultf("it gives the key of embeddings, and the tool has none; " +
			"a source's credentials come from the environment")
	}
	return nil
}

func (k *searchKeys) readEmbeddings(c *Config, t *tool, definition *docsearch.Config) error {
	e := k.Embeddings
	if e == nil {
		return nil
	}
	switch at := t.table.member("embeddings").member("connection"); {
	case at == nil:
	case c.connections == nil:
		return c.noConnections(at)
	case c.connection(e.Connection) == nil:
		return at.faultf("there is no such connection; %s", suggest(e.Connection, c.connections.Names()))
	case k.Connection != "" && k.Connection != e.Connection:
		return at.faultf("the tool names another connection, %s; keep one", k.Connection)
	}
	k.Connection = cmp.Or(k.Connection, e.Connection)
	// A bad URL is left for the toolset to refuse.
	if target, err := url.Parse(e.URL); err == nil && target.Host != "" {
		c.bindOrigin(k.Connection, target)
	}
	definition.Embeddings = &docsearch.Embeddings{
		URL:            e.URL,
		Model:          e.Model,
		Connection:     c.connection(k.Connection),
		BatchSize:      int(e.BatchSize),
		QueryPrefix:    e.QueryPrefix,
		DocumentPrefix: e.DocumentPrefix,
	}
	return nil
}
