package source

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"
)

// s3Endpoint finds the endpoint and the region. It looks where the AWS command line does, in
// the same order.
func s3Endpoint() (endpoint *url.URL, region string, err error) {
	read := func(section string) (*ini.Section, error) {
		return readProfile(os.Getenv("AWS_CONFIG_FILE"), ".aws/config", section)
	}
	name := cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	profile, err := read("profile " + name)
	if err == nil && name == "default" && len(profile.Keys()) == 0 {
		profile, err = read(name)
	}
	if err != nil {
		return nil, "", err
	}
	services, err := read("services " + profile.Key("services").String())
	if err != nil {
		return nil, "", err
	}
	address := cmp.Or(
		os.Getenv("AWS_ENDPOINT_URL_S3"),
		os.Getenv("AWS_ENDPOINT_URL"),
		nestedValue(services.Key("s3"), "endpoint_url"),
		profile.Key("endpoint_url").String(),
		"https://s3.amazonaws.com",
	)
	endpoint, err = url.Parse(address)
	if err != nil || !isOrigin(endpoint) {
		return nil, "", errors.New("the endpoint, from AWS_ENDPOINT_URL or the AWS config, " +
			"must be written as https://host:port")
	}
	region = cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile.Key("region").String())
	isOwnPartition := strings.HasPrefix(region, "cn-") || strings.HasPrefix(region, "us-gov-")
	if endpoint.Host == "s3.amazonaws.com" && !isOwnPartition {
		region = "" // the client then asks where the bucket is, which may be another region than the user's
	}
	return endpoint, region, nil
}

// isOrigin reports whether an address is an HTTP or HTTPS host with no path.
func isOrigin(address *url.URL) bool {
	isHTTP := address.Scheme == "http" || address.Scheme == "https"
	return isHTTP && address.Host != "" && strings.Trim(address.Path, "/") == ""
}

func nestedValue(key *ini.Key, name string) string {
	for _, line := range key.NestedValues() {
		if left, value, _ := strings.Cut(line, "="); strings.TrimSpace(left) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// s3Credentials tries the environment, the credentials file and, if instance is set, the
// machine's role. It does not use the library's chain, which silently skips a profile that was
// named but cannot be used.
func s3Credentials(
	within *credentials.CredContext, instance bool,
) (keys *credentials.Credentials, anonymous bool, err error) {
	sources := []*credentials.Credentials{credentials.NewEnvAWS(), credentials.NewFileAWSCredentials("", "")}
	if instance {
		sources = append(sources, credentials.NewIAM(""))
	}
	for _, keys := range sources {
		value, err := keys.GetWithContext(within)
		switch {
		case err == nil && value.AccessKeyID != "" && value.SecretAccessKey != "":
			return keys, false, nil
		case value.AccessKeyID != "" || value.SecretAccessKey != "": // the next source may be another identity
			return nil, false, errors.New("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must be set together")
		case err == nil, os.Getenv("AWS_PROFILE") == "" && lacksProfile(err):
		case ini.IsErrDelimiterNotFound(err), ini.IsErrEmptyKeyName(err):
			return nil, false, errors.New("the AWS credentials file has a line that is not name = value")
		default:
			return nil, false, err
		}
	}
	return credentials.NewStatic("", "", "", credentials.SignatureAnonymous), true, nil
}

// lacksProfile reports whether err only says that there is no default profile to read.
func lacksProfile(err error) bool {
	if errors.Is(err, fs.ErrNotExist) || err.Error() == `section "default" does not exist` {
		return true
	}
	_, homeErr := os.UserHomeDir()
	return homeErr != nil && err.Error() == homeErr.Error()
}
