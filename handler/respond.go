package handler

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"github.com/policylatch/policylatch/internal/aws/retry"
)

// s3Host matches S3's REST endpoints in each partition, with or without a bucket.
var s3Host = regexp.MustCompile(`^([a-z0-9.-]+\.)?s3(-fips)?(\.dualstack)?([.-][a-z]{2,4}(-[a-z]+)+-\d+|-external-1)?` +
	`\.(amazonaws\.(com|com\.cn|eu)|c2s\.ic\.gov|sc2s\.sgov\.gov|cloud\.adc-e\.uk|csp\.hci\.ic\.gov)$`)

var (
	errAnswerRefused = errors.New("the response URL refused the answer")
	sendBackoff      = retry.Backoff{First: 200 * time.Millisecond, Longest: 5 * time.Second}
)

// responder sends answers. A ResponseURL is a secret, so none of its errors holds one.
type responder struct {
	client     aws.HTTPClient
	extraHosts []string
}

func newResponder(client aws.HTTPClient, extraHosts string) responder {
	stayPut := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	switch given := client.(type) {
	case nil:
		client = &http.Client{CheckRedirect: stayPut}
	case *http.Client:
		client = &http.Client{Transport: given.Transport, CheckRedirect: stayPut}
	case *awshttp.BuildableClient:
		client = &http.Client{Transport: given.GetTransport(), CheckRedirect: stayPut}
	}
	hosts := strings.FieldsFunc(strings.ToLower(extraHosts), func(r rune) bool { return r == ',' || r == ' ' })
	return responder{client: client, extraHosts: hosts}
}

// check refuses a URL through which an event could aim the function at another server.
func (r responder) check(responseURL string) error {
	parsed, err := url.Parse(responseURL)
	if err != nil || parsed.Host == "" || parsed.User != nil {
		return errors.New("the event has no usable ResponseURL")
	}
	host := strings.ToLower(parsed.Hostname())
	isS3 := parsed.Scheme == "https" && (parsed.Port() == "" || parsed.Port() == "443") && s3Host.MatchString(host)
	isExtra := (parsed.Scheme == "https" || parsed.Scheme == "http") && slices.Contains(r.extraHosts, host)
	if !isS3 && !isExtra {
		return errors.New("the ResponseURL is neither https to S3 nor on a host in POLICYLATCH_RESPONSE_HOSTS")
	}
	return nil
}

// send offers the answer until it is taken or refused, or the context ends.
func (r responder) send(ctx context.Context, responseURL string, body []byte) error {
	for failures := 0; ; failures++ {
		err := r.put(ctx, responseURL, body)
		if err == nil || errors.Is(err, errAnswerRefused) || sendBackoff.Wait(ctx, failures) != nil {
			return err
		}
	}
}

func (r responder) put(ctx context.Context, responseURL string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, retry.AttemptTimeout)
	defer cancel()
	// No Content-Type: the URL is signed for an empty one.
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, responseURL, bytes.NewReader(body))
	if err != nil {
		return errAnswerRefused
	}
	// The signature covers the path as written, which net/url may spell otherwise.
	if u := request.URL; u.RawPath != "" && u.RawPath != u.EscapedPath() && !strings.HasPrefix(u.RawPath, "//") {
		u.Opaque = u.RawPath
	}
	response, err := r.client.Do(request) //nolint:gosec // check has passed the URL
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			return withURL.Err
		}
		return errors.New("the request failed")
	}
	defer func() { _ = response.Body.Close() }()
	reply, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	switch status := response.StatusCode; {
	case status < http.StatusMultipleChoices:
		return nil
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout,
		bytes.Contains(reply, []byte("<Code>RequestTimeout</Code>")):
		return fmt.Errorf("status %d", status)
	default:
		return fmt.Errorf("%w with status %d", errAnswerRefused, status)
	}
}
