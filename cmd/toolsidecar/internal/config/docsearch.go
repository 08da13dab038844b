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
	Source              string         `json:"source" jsonschema_description:"The documents: a path, file://, s3://bucket/prefix/, az://container/prefix/ or http(s)://."`
	Embeddings          *embeddingKeys `json:"embeddings,omitempty" jsonschema_description:"A model that adds ranking by meaning."`
	PassageSize         size           `json:"passage_size,omitzero" jsonschema_description:"The longest passage. Default: 2000 bytes."`
	Encoding            string         `json:"encoding,omitempty" jsonschema_description:"The encoding of files that are not Unicode, such as windows-1252."`
	MaxUnpackedSize     size           `json:"max_unpacked_size,omitzero" jsonschema_description:"The most that a download, an archive or a bucket's documents may hold. Default: 500MiB."`
	MaxFileSize         size           `json:"max_file_size,omitzero" jsonschema_description:"The largest document. Default: 32MiB."`
	InstanceCredentials bool           `json:"instance_credentials,omitzero" jsonschema_description:"Let S3's credentials come from the role of the instance, container or pod."`
}

type embeddingKeys struct {
	URL            string `json:"url" jsonschema_description:"The base address of an API that is compatible with OpenAI's."`
	Model          string `json:"model"`
	Connection     string `json:"connection,omitempty" jsonschema_description:"The connection that has the key. Default: the tool's."`
	BatchSize      count  `json:"batch_size,omitzero" jsonschema_description:"How many passages a request holds. Default: 32."`
	QueryPrefix    string `json:"query_prefix,omitempty" jsonschema_description:"What precedes each query, for a model that wants it."`
	DocumentPrefix string `json:"document_prefix,omitempty" jsonschema_description:"What precedes each passage, for a model that wants it."`
}

func (k *searchKeys) add(c *Config, t *tool) error {
	if err := k.checkCommon(t.table); err != nil {
		return err
	}
	k.ReadOnly = true // for the rules on programs
	definition := docsearch.Config{
		Name: t.name, Description: k.Description, Source: k.Source, Dir: c.dir(), Hierarchical: k.Type == "hierarchical_document",
		PassageSize: int(k.PassageSize), Encoding: k.Encoding, MaxUnpackedSize: int64(k.MaxUnpackedSize), MaxFileSize: int64(k.MaxFileSize),
		InstanceCredentials: k.InstanceCredentials, Options: t.options,
	}
	if err := k.readEmbeddings(c, t, &definition); err != nil {
		return err
	}
	if err := definition.Check(); err != nil {
		return t.blame(err)
	}
	c.searches = append(c.searches, definition)
	c.doubts = append(c.doubts, func() error {
		if _, err := os.Stat(definition.LocalPath()); err != nil && definition.LocalPath() != "" {
			return t.table.member("source").faultf("%q cannot be read: %v", definition.LocalPath(), withoutPath(err))
		}
		return nil
	})
	return nil
}

// checkCommon refuses what is missing, and the common keys that a search cannot honour.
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
		return table.member("connection").faultf("it gives the key of embeddings, and the tool has none; a source's credentials come from the environment")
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
		return at.faultf("there is no connection; add a [connections.NAME] table")
	case c.connection(e.Connection) == nil:
		return at.faultf("there is no such connection; %s", suggest(e.Connection, c.connections.Names()))
	case k.Connection != "" && k.Connection != e.Connection:
		return at.faultf("the tool names another connection, %s; keep one", k.Connection)
	}
	k.Connection = cmp.Or(k.Connection, e.Connection)
	if target, err := url.Parse(e.URL); err == nil && target.Host != "" { // else the toolset refuses it
		c.bindOrigin(k.Connection, target)
	}
	definition.Embeddings = &docsearch.Embeddings{
		URL: e.URL, Model: e.Model, Connection: c.connection(k.Connection), BatchSize: int(e.BatchSize),
		QueryPrefix: e.QueryPrefix, DocumentPrefix: e.DocumentPrefix,
	}
	return nil
}
