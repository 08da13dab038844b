// Package docsearch makes tools that search the documents of a folder, a bucket or
// an archive. Each has an index, which its init job builds and brings up to date.
// docs/search.md is the manual.
package docsearch

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/document"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/embedding"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/index"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/passage"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/source"
)

// Config describes a search tool. A zero field takes its default.
type Config struct {
	Name, Description string
	// Source is a path, or an address that begins with file://, s3://, az://,
	// http:// or https://.
	Source string
	// Dir is where a relative path starts. The default is the working folder.
	Dir string
	// Hierarchical splits documents at their headings, and not into even passages.
	Hierarchical bool
	// PassageSize is the longest passage, in bytes. The default is 2,000.
	PassageSize int
	// Encoding names that of the files which are not Unicode, such as windows-1252.
	// Without it they are reported as unreadable.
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
	// PDFCommand is a program, with its arguments, that calls [ServePDF]. Without
	// one, PDFs are read in this process, which a crafted file can bring down.
	PDFCommand []string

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

// ServePDF does the work of [Config.PDFCommand] on its stdin and stdout. The
// process must exit when it returns.
func ServePDF(in io.Reader, out io.Writer) error { return document.ServePDF(in, out) }

// New returns a read-only tool. It touches neither the source nor the index.
func New(config Config) (*dyntools.Tool, error) {
	c, err := newCollection(config)
	if err != nil {
		return nil, err
	}
	kind := "vectorstore"
	if c.Hierarchical {
		kind = "hierarchical_document"
	}
	options := slices.Concat([]dyntools.Option{dyntools.Type(kind), dyntools.ReadOnly(), dyntools.Init(c.prepare)}, c.Options)
	var tool *dyntools.Tool
	if c.Embeddings == nil {
		tool = dyntools.Func(c.Name, c.Description, c.searchWords, options...)
	} else {
		tool = dyntools.Func(c.Name, c.Description, c.search, options...)
	}
	return tool, tool.Check()
}

// collection is a config that has been checked, with its defaults.
type collection struct {
	Config
	source source.Source
	reader document.Reader
	model  embedding.Client // zero without embeddings
}

// The bounds of [Config.PassageSize].
const minPassage, maxPassage = 100, 32 << 10

func newCollection(config Config) (c *collection, err error) {
	c = &collection{Config: config, reader: document.Reader{PDFCommand: config.PDFCommand}}
	c.PassageSize = cmp.Or(c.PassageSize, 2000)
	c.MaxUnpackedSize = cmp.Or(c.MaxUnpackedSize, 500<<20)
	c.MaxFileSize = cmp.Or(c.MaxFileSize, 32<<20)
	c.source, err = source.Parse(c.Source, c.Dir)
	switch {
	case err != nil:
		return nil, &dyntools.ConfigError{Key: "source", Err: err}
	case c.PassageSize < minPassage || c.PassageSize > maxPassage:
		return nil, &dyntools.ConfigError{Key: "passage_size", Err: fmt.Errorf("it must be from %d to %d bytes", minPassage, maxPassage)}
	case c.MaxUnpackedSize < 0 || c.MaxUnpackedSize > 1<<50:
		return nil, &dyntools.ConfigError{Key: "max_unpacked_size", Err: errors.New("it must be above 0, and at most 1PiB")}
	case c.MaxFileSize < 0 || c.MaxFileSize > 1<<30:
		return nil, &dyntools.ConfigError{Key: "max_file_size", Err: errors.New("it must be above 0, and at most 1GiB")}
	case c.InstanceCredentials && !c.source.IsS3():
		return nil, &dyntools.ConfigError{Key: "instance_credentials", Err: errors.New("it is for an s3:// source")}
	}
	if c.Encoding != "" {
		if c.reader.Legacy, err = htmlindex.Get(c.Encoding); err != nil {
			return nil, &dyntools.ConfigError{Key: "encoding", Err: fmt.Errorf(`%q is not known; give a name such as "windows-1252", "windows-1251" or "gbk"`, c.Encoding)}
		}
	}
	if c.Embeddings != nil {
		err = c.useModel(*c.Embeddings)
	}
	return c, err
}

func (c *collection) useModel(e Embeddings) error {
	endpoint, err := embedding.Endpoint(e.URL)
	switch e.BatchSize = cmp.Or(e.BatchSize, 32); {
	case err != nil:
		return &dyntools.ConfigError{Key: "embeddings.url", Err: err}
	case strings.TrimSpace(e.Model) == "":
		return &dyntools.ConfigError{Key: "embeddings.model", Err: errors.New("it must name a model")}
	case e.BatchSize < 0 || e.BatchSize > 2048:
		return &dyntools.ConfigError{Key: "embeddings.batch_size", Err: errors.New("it must be from 1 to 2048")}
	}
	c.Embeddings, c.model = &e, embedding.Client{Endpoint: endpoint, Model: e.Model, Transport: http.DefaultTransport}
	if e.Connection != nil {
		c.model.Transport = e.Connection.Transport(endpoint, http.DefaultTransport)
		if e.Connection.Confirms() { // else a missing key is no reason to refuse a search by words
			c.Options = append([]dyntools.Option{dyntools.Uses(e.Connection)}, c.Options...)
		}
	}
	return nil
}

// recipe leaves out the endpoint's address, since a model may move.
func (c *collection) recipe() index.Recipe {
	recipe := index.Recipe{Reading: fmt.Sprintf("hierarchical=%t size=%d encoding=%q", c.Hierarchical, c.PassageSize, c.Encoding)}
	if c.Embeddings != nil {
		recipe.Model = fmt.Sprintf("%q %q", c.Embeddings.Model, c.Embeddings.DocumentPrefix)
	}
	return recipe
}

func (c *collection) split(blocks iter.Seq[document.Block]) iter.Seq[passage.Passage] {
	if c.Hierarchical {
		return passage.ByHeadings(blocks, c.PassageSize)
	}
	return passage.Even(blocks, c.PassageSize)
}

// LocalPath returns the path of a source that is on this machine, or else "".
func (c Config) LocalPath() string {
	parsed, _ := source.Parse(c.Source, c.Dir) // New reports the fault
	return parsed.Path()
}
