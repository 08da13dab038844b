package docsearch

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/document"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/embedding"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/index"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/passage"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/source"
)

// collection is a config that has been checked, with its defaults.
type collection struct {
	Config
	source source.Source
	reader document.Reader
	model  embedding.Client // zero without embeddings
}

// The bounds of [Config.PassageSize].
const (
	minPassage = 100
	maxPassage = 32 << 10
)

// invalid returns the error for the value of a config key.
func invalid(key, format string, args ...any) error {
	return &dyntools.ConfigError{Key: key, Err: fmt.Errorf(format, args...)}
}

func newCollection(config Config) (c *collection, err error) {
	c = &collection{Config: config}
	c.PassageSize = cmp.Or(c.PassageSize, 2000)
	c.MaxUnpackedSize = cmp.Or(c.MaxUnpackedSize, 500<<20)
	c.MaxFileSize = cmp.Or(c.MaxFileSize, 32<<20)
	c.source, err = source.Parse(c.Source, c.Dir)
	switch {
	case err != nil:
		return nil, &dyntools.ConfigError{Key: "source", Err: err}
	case c.PassageSize < minPassage || c.PassageSize > maxPassage:
		return nil, invalid("passage_size", "it must be from %d to %d bytes", minPassage, maxPassage)
	case c.MaxUnpackedSize < 0 || c.MaxUnpackedSize > 1<<50:
		return nil, invalid("max_unpacked_size", "it must be above 0, and at most 1PiB")
	case c.MaxFileSize < 0 || c.MaxFileSize > 1<<30:
		return nil, invalid("max_file_size", "it must be above 0, and at most 1GiB")
	case c.InstanceCredentials && !c.source.IsS3():
		return nil, invalid("instance_credentials", "it is for an s3:// source")
	}
	if c.Encoding != "" {
		c.reader.Legacy, err = htmlindex.Get(c.Encoding)
		if err != nil {
			const examples = `"windows-1252", "windows-1251" or "gbk"`
			return nil, invalid("encoding", "%q is not known; give a name such as %s", c.Encoding, examples)
		}
	}
	if c.Embeddings != nil {
		err = c.useModel(*c.Embeddings)
	}
	return c, err
}

// useModel checks the embeddings settings, and sets up the client of their model.
func (c *collection) useModel(e Embeddings) error {
	e.BatchSize = cmp.Or(e.BatchSize, 32)
	endpoint, err := embedding.Endpoint(e.URL)
	switch {
	case err != nil:
		return &dyntools.ConfigError{Key: "embeddings.url", Err: err}
	case strings.TrimSpace(e.Model) == "":
		return invalid("embeddings.model", "it must name a model")
	case e.BatchSize < 0 || e.BatchSize > 2048:
		return invalid("embeddings.batch_size", "it must be from 1 to 2048")
	}
	c.Embeddings = &e
	c.model = embedding.Client{Endpoint: endpoint, Model: e.Model, Transport: http.DefaultTransport}
	if e.Connection != nil {
		c.model.Transport = e.Connection.Transport(endpoint, http.DefaultTransport)
		if e.Connection.Confirms() {
			c.Options = append([]dyntools.Option{dyntools.Uses(optionalConnection{e.Connection})}, c.Options...)
		}
	}
	return nil
}

// optionalConnection still asks a person to confirm a new credential, but lets a call go on if
// there is no credential, since a search by words needs none.
type optionalConnection struct{ dyntools.Connection }

func (c optionalConnection) Check(ctx context.Context) (*dyntools.Confirmation, error) {
	pending, _ := c.Connection.Check(ctx) // The request for an embedding reports the same fault.
	return pending, nil
}

// recipe returns the settings that an index depends on. The endpoint's address is not among
// them, since the same model may move to another server.
func (c *collection) recipe() index.Recipe {
	reading := fmt.Sprintf("hierarchical=%t size=%d encoding=%q", c.Hierarchical, c.PassageSize, c.Encoding)
	recipe := index.Recipe{Reading: reading}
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
