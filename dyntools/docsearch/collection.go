package docsearch

import (
	"cmp"
	"context"
	"errors"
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
const minPassage, maxPassage = 100, 32 << 10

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
		if e.Connection.Confirms() {
			c.Options = append([]dyntools.Option{dyntools.Uses(optionalConnection{e.Connection})}, c.Options...)
		}
	}
	return nil
}

// optionalConnection has a new credential confirmed, but lets a call go on with
// none, since a search by words needs no key.
type optionalConnection struct{ dyntools.Connection }

func (c optionalConnection) Check(ctx context.Context) (*dyntools.Confirmation, error) {
	pending, _ := c.Connection.Check(ctx) // The request for an embedding reports the same fault.
	return pending, nil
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
