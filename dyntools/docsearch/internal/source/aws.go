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

// s3Endpoint looks where the AWS command line does, in the same order.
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
		case value.AccessKeyID != "" || value.SecretAccessKey != "": // to go on would be to act as someone else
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

func lacksProfile(err error) bool {
	_, homeless := os.UserHomeDir()
	return errors.Is(err, fs.ErrNotExist) || err.Error() == `section "default" does not exist` || homeless != nil && err.Error() == homeless.Error()
}
