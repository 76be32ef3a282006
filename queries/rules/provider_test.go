package rules

import (
	"strings"
	"testing"
)

func TestProviderMistakesAreNamed(t *testing.T) {
	const name, url, apis = "name: keda, ", "url: 'https://keda.invalid', ", "apis: [external], "
	for entry, want := range map[string]string{
		url + apis: "name is missing",
		name + url + apis + "}, {" + name + url + apis:           `already a provider called "keda"`,
		name + apis + "url: 'http://keda.invalid'":               "url must be an https address",
		name + apis + "url: 'https://user:hunter2@keda.invalid'": "url must be an https address",
		name + url:                                                     "apis must list",
		name + url + "apis: [resource]":                                "apis must list",
		name + url + apis + "match: 's[0-9'":                           "match: error parsing regexp",
		name + url + apis + "timeout: -1s":                             "timeout must not be negative",
		name + url + apis + "tls_config: {insecure_skip_verify: true}": "must be verified",
		name + url + apis + "tls_config: {cafile: ca}":                 "ca_file",
	} {
		_, err := Parse("config.yaml", []byte("providers: [{"+entry+"}]"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no secret", entry, err, want)
		}
	}
}
