package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"
)

type s3Bucket struct {
	client    *minio.Client
	name      string
	anonymous bool
}

func (l *Listing) addS3(ctx context.Context, name, prefix string) error {
	barred := func(host string) bool { return !l.options.InstanceCredentials && isMetadata(host) }
	b, err := openS3(ctx, name, l.transport(barred), l.options.InstanceCredentials)
	if err == nil {
		err = l.addBucket(ctx, b, prefix)
	}
	if err != nil {
		return fmt.Errorf("s3://%s/%s: %w", name, prefix, err)
	}
	return nil
}

func openS3(ctx context.Context, name string, transport http.RoundTripper, instance bool) (*s3Bucket, error) {
	endpoint, region, err := s3Endpoint()
	if err != nil {
		return nil, err
	}
	keys, anonymous, err := s3Credentials(&credentials.CredContext{Client: &http.Client{Transport: transport}, Context: ctx}, instance)
	if err != nil {
		return nil, fmt.Errorf("get the credentials: %w", withoutAddress(err))
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds: keys, Secure: endpoint.Scheme == "https", Region: region, Transport: transport, MaxRetries: 4,
	})
	return &s3Bucket{client, name, anonymous}, err
}

// s3Endpoint looks where the AWS command line does, in the same order.
func s3Endpoint() (endpoint *url.URL, region string, err error) {
	read := func(section string) (*ini.Section, error) {
		return readProfile(os.Getenv("AWS_CONFIG_FILE"), ".aws/config", section)
	}
	section := "default"
	if name := os.Getenv("AWS_PROFILE"); name != "" && name != section {
		section = "profile " + name
	}
	profile, err := read(section)
	if err != nil {
		return nil, "", err
	}
	services, err := read("services " + profile.Key("services").String())
	if err != nil {
		return nil, "", err
	}
	address := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"),
		nestedValue(services.Key("s3"), "endpoint_url"), profile.Key("endpoint_url").String(), "https://s3.amazonaws.com")
	endpoint, err = url.Parse(address)
	if err != nil || endpoint.Host == "" || strings.Trim(endpoint.Path, "/") != "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, "", errors.New("the endpoint, from AWS_ENDPOINT_URL or the AWS config, must be written as https://host:port")
	}
	region = cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile.Key("region").String())
	if endpoint.Host == "s3.amazonaws.com" && !strings.HasPrefix(region, "cn-") && !strings.HasPrefix(region, "us-gov-") {
		region = "" // the client then asks where the bucket is, which may be another region than the user's
	}
	return endpoint, region, nil
}

func nestedValue(key *ini.Key, name string) string {
	for _, line := range key.NestedValues() {
		if left, value, _ := strings.Cut(line, "="); strings.TrimSpace(left) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// s3Credentials does not use the library's chain, which hides why a profile that
// was named is of no use, and goes on without it.
func s3Credentials(within *credentials.CredContext, instance bool) (keys *credentials.Credentials, anonymous bool, err error) {
	sources := []*credentials.Credentials{credentials.NewEnvAWS(), credentials.NewFileAWSCredentials("", "")}
	if instance {
		sources = append(sources, credentials.NewIAM(""))
	}
	for _, keys := range sources {
		value, err := keys.GetWithContext(within)
		switch {
		case err == nil && value.AccessKeyID != "" && value.SecretAccessKey != "":
			return keys, false, nil
		case err == nil, os.Getenv("AWS_PROFILE") == "" && lacksProfile(err):
		case ini.IsErrDelimiterNotFound(err), ini.IsErrEmptyKeyName(err):
			return nil, false, errors.New("the AWS credentials file has a line that is not name = value")
		default:
			return nil, false, err
		}
	}
	return credentials.NewStatic("", "", "", credentials.SignatureAnonymous), true, nil
}

func lacksProfile(err error) bool {
	_, homeless := os.UserHomeDir()
	return errors.Is(err, fs.ErrNotExist) || err.Error() == `section "default" does not exist` || homeless != nil && err.Error() == homeless.Error()
}

func (b *s3Bucket) list(ctx context.Context, prefix string) iter.Seq2[object, error] {
	return func(yield func(object, error) bool) {
		for o := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
			if !yield(object{o.Key, o.ETag, o.Size}, b.explain(o.Err)) {
				return
			}
		}
	}
}

func (b *s3Bucket) open(ctx context.Context, key string) (io.ReadCloser, error) {
	body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, key, minio.GetObjectOptions{})
	switch minio.ToErrorResponse(err).Code {
	case "NoSuchKey", "AccessDenied", "InvalidObjectState":
		return nil, &Unreadable{b.explain(err)}
	}
	return body, b.explain(err)
}

// explain keeps a refusal's code and not its text, which may quote the credential.
func (b *s3Bucket) explain(err error) error {
	refusal, ok := errors.AsType[minio.ErrorResponse](err)
	switch {
	case !ok:
		return withoutAddress(err)
	case b.anonymous && refusal.StatusCode == http.StatusForbidden:
		return fmt.Errorf("the server answered 403 %s, and no credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE or instance_credentials", refusal.Code)
	}
	return fmt.Errorf("the server answered %d %s", refusal.StatusCode, refusal.Code)
}
