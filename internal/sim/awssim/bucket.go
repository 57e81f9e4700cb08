package awssim

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

// URLStyle is how response URLs are signed.
type URLStyle int

// The styles of response URL.
const (
	SignedV4 URLStyle = iota // with X-Amz-Date
	SignedV2                 // with Expires
	Unsigned
)

const urlLifetime = 2 * time.Hour

// Answer is one accepted PUT to a response URL.
type Answer struct {
	Time        time.Time
	URL, Caller string
	Body        []byte
}

// Bucket is CloudFormation's response bucket.
type Bucket struct {
	c       *Cloud
	base    string
	slots   map[string]*slot // by path and query
	answers []Answer
}

type slot struct {
	url      string
	expires  time.Time
	first    *Answer
	answered chan struct{}
}

// domain is the partition's DNS suffix.
func (c *Cloud) domain() string {
	return cmp.Or(map[string]string{"aws-cn": "amazonaws.com.cn", "aws-iso": "c2s.ic.gov", "aws-iso-b": "sc2s.sgov.gov",
		"aws-iso-e": "cloud.adc-e.uk", "aws-iso-f": "csp.hci.ic.gov", "aws-eusc": "amazonaws.eu"}[c.Partition], "amazonaws.com")
}

func (b *Bucket) host() string {
	return "cloudformation-custom-resource-response-" + strings.ReplaceAll(b.c.Region, "-", "") + ".s3." + b.c.Region + "." + b.c.domain()
}

// SetBaseURL makes later URLs point at a loopback server of this Cloud.
func (b *Bucket) SetBaseURL(base string) {
	b.c.mu.Lock()
	defer b.c.unlock()
	b.base = strings.TrimSuffix(base, "/")
}

// NewURL signs a response URL now, for two hours. Each call gives another URL.
func (b *Bucket) NewURL(stackID, logicalID, requestID string) string {
	b.c.mu.Lock()
	defer b.c.unlock()
	now := time.Now().UTC()
	uri := "/" + strings.ReplaceAll(url.QueryEscape(stackID+"|"+logicalID+"|"+requestID), "%2F", "/")
	switch b.c.behaviour.URLStyle {
	case SignedV4:
		uri += fmt.Sprintf("?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Date=%s&X-Amz-SignedHeaders=host&X-Amz-Expires=7200&X-Amz-Credential=SIMULATED%%2F%s%%2F%s%%2Fs3%%2Faws4_request&X-Amz-Signature=%064x",
			now.Format("20060102T150405Z"), now.Format("20060102"), b.c.Region, b.c.nextID())
	case SignedV2:
		uri += fmt.Sprintf("?AWSAccessKeyId=SIMULATED&Expires=%d&Signature=%016x%%2B%%3D", now.Add(urlLifetime).Unix(), b.c.nextID())
	case Unsigned:
		uri += fmt.Sprintf("-%016x", b.c.nextID())
	}
	full := cmp.Or(b.base, "https://"+b.host()) + uri
	b.slots[uri] = &slot{url: full, expires: now.Add(urlLifetime), answered: make(chan struct{})}
	return full
}

// Wait returns the first answer to a URL from NewURL, once there is one.
func (b *Bucket) Wait(ctx context.Context, responseURL string) (Answer, error) {
	parsed, err := url.Parse(responseURL)
	if err != nil {
		return Answer{}, err
	}
	b.c.mu.Lock()
	s := b.slots[parsed.RequestURI()]
	b.c.unlock()
	if s == nil {
		return Answer{}, fail("NoSuchKey", "NewURL did not make %s", responseURL)
	}
	select {
	case <-s.answered:
		return *s.first, nil
	case <-ctx.Done():
		return Answer{}, ctx.Err()
	case <-b.c.ctx.Done():
		return Answer{}, b.c.ctx.Err()
	}
}

// Answers returns every answer to a URL, or to all URLs if it is empty.
func (b *Bucket) Answers(responseURL string) []Answer {
	b.c.mu.Lock()
	defer b.c.unlock()
	return slices.DeleteFunc(slices.Clone(b.answers), func(a Answer) bool { return responseURL != "" && a.URL != responseURL })
}

func (b *Bucket) put(caller, uri, contentType string, body []byte) error {
	s := b.slots[uri]
	switch {
	case s == nil || contentType != "":
		return fail("SignatureDoesNotMatch", "The request signature we calculated does not match the signature you provided.")
	case time.Now().After(s.expires):
		return fail("AccessDenied", "Request has expired")
	case len(body) > 4096:
		return fail("EntityTooLarge", "Response object is too long.")
	}
	answer := Answer{time.Now(), s.url, caller, body}
	b.answers = append(b.answers, answer)
	if s.first == nil {
		s.first = &answer
		close(s.answered)
	}
	return nil
}
