// Package docsearch makes tools that search the documents of a folder, a bucket or
// an archive. Each has an index, which its init job builds and brings up to date.
// docs/search.md is the manual.
package docsearch

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/document"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/source"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Config describes a search tool. A zero field takes its default.
type Config struct {
	Name        string
	Description string
	// Source is a path, or an address that begins with file://, s3://, az://,
	// http:// or https://.
	Source string
	// Dir is where a relative path starts. The default is the working folder.
	Dir string
	// Hierarchical splits documents at their headings, and not into even passages.
	Hierarchical bool
	// PassageSize is the longest passage, in bytes. The default is 2,000.
	PassageSize int
	// Encoding names the encoding of files that are not Unicode, such as windows-1252. Without it
	// they are reported as unreadable.
	Encoding string
	// MaxUnpackedSize bounds a download, an archive's content and a bucket's
	// documents. The default is 500 MiB.
	MaxUnpackedSize int64
	// MaxFileSize bounds one document. The default is 32 MiB.
	MaxFileSize int64
	// InstanceCredentials lets S3's credentials come from the machine's role.
	InstanceCredentials bool
	// Embeddings adds ranking by meaning.
	Embeddings *Embeddings

	Options []dyntools.Option
}

// Embeddings names a model behind an endpoint that speaks OpenAI's API.
type Embeddings struct {
	// URL is the API's base address, or that of its embeddings method.
	URL   string
	Model string
	// Connection has the key, if one is needed.
	Connection dyntools.Connection
	// BatchSize is how many passages a request holds. The default is 32.
	BatchSize int
	// QueryPrefix and DocumentPrefix precede each text, for models that want that.
	QueryPrefix, DocumentPrefix string
}

// ServePDF does the work of a [Toolset]'s helper on its stdin and stdout. The
// process must exit when it returns.
func ServePDF(in io.Reader, out io.Writer) error { return document.ServePDF(in, out) }

// Check returns what is wrong with the config, without any I/O: a
// [*dyntools.ConfigError], or the error of [dyntools.Tool.Check].
func (c Config) Check() error {
	_, err := newTool(c, nil)
	return err
}

// Toolset returns the toolset "docsearch", whose tools are read-only. Opening it
// touches neither a source nor an index. helper is the command line of a process
// that calls [ServePDF], such as {"toolsidecar", "pdf-reader"}. Without one, PDFs
// are read in this process, which a crafted file can bring down.
func Toolset(helper []string, configs ...Config) dyntools.Toolset {
	return dyntools.Toolset{
		Name: "docsearch",
		About: dyntools.InEnglish(protocol.Toolset{
			Type:        "vectorstore",
			Category:    "knowledge",
			Icon:        "search",
			DisplayName: "Document search",
			Description: "Search a collection of documents.",
		}),
		Open: func(context.Context) (tools []*dyntools.Tool, _ error) {
			for _, config := range configs {
				tool, err := newTool(config, helper)
				if _, ok := errors.AsType[*dyntools.ConfigError](err); ok {
					return nil, fmt.Errorf("tool %q: %w", config.Name, err)
				}
				if err != nil {
					return nil, err
				}
				tools = append(tools, tool)
			}
			return tools, nil
		},
	}
}

func newTool(config Config, helper []string) (*dyntools.Tool, error) {
	c, err := newCollection(config)
	if err != nil {
		return nil, err
	}
	c.reader.PDFCommand = helper
	kind := "vectorstore"
	if c.Hierarchical {
		kind = "hierarchical_document"
	}
	options := []dyntools.Option{dyntools.Type(kind), dyntools.ReadOnly(), dyntools.Init(c.runInitJob)}
	options = append(options, c.Options...)
	var tool *dyntools.Tool
	if c.Embeddings == nil {
		tool = dyntools.Func(c.Name, c.Description, c.searchWords, options...)
	} else {
		tool = dyntools.Func(c.Name, c.Description, c.search, options...)
	}
	return tool, tool.Check()
}

// LocalPath returns the path of a source that is on this machine, or else "".
func (c Config) LocalPath() string {
	parsed, _ := source.Parse(c.Source, c.Dir) // Check reports the fault
	return parsed.Path()
}
