//go:build unix

package access_test

import (
	"encoding/base64"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/sampleorg"
)

var screenshots = flag.String("screenshots", "", "a folder to save pictures of the page in; also draws a whole company, of -accounts")

func needChromium(t *testing.T) {
	if _, err := exec.LookPath("chromium"); err != nil || testing.Short() {
		t.Skip("it needs chromium on the PATH, and no -short")
	}
}

func (b *browser) shows(selector, want string) {
	b.t.Helper()
	if got := b.texts(selector); got != want {
		b.t.Errorf("%s shows\n%s\nwant\n%s", selector, got, want)
	}
}

func (b *browser) screenshot(name string) {
	if *screenshots != "" {
		picture, err := base64.StdEncoding.DecodeString(b.call("Page.captureScreenshot", nil)["data"].(string))
		must(b.t, err, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
	}
}

func TestThePageInABrowser(t *testing.T) {
	needChromium(t)
	var page, deleted string
	inOrganisation(t, rateLimits, true, func(o organisation) {
		o.addHostileNames()
		must(t, o.SSO.PutInlineDocument("Spare", `{"Statement":{"Sid":"</pre><img src=x>","Effect":"Allow","Action":"*"}}`))
		page, deleted = o.access("--output", "html").stdout, o.ids["interns"]
	})
	b := openInBrowser(t, page)
	b.screenshot("small")
	b.shows("#count", "25 assignments for 10 principals.")
	for _, name := range hostile[:2] {
		if rows := b.texts("tbody th button"); !strings.Contains(rows, name) {
			t.Errorf("%s is not among the rows %s", name, rows)
		}
	}

	b.click("Prod")
	b.shows("thead th", "Group or user|Eu 3 accounts|pci-vault "+b.texts("thead th:nth-child(3) small")+"|shop "+b.texts("thead th:nth-child(4) small"))
	b.shows("tbody tr:nth-child(2) > *", "okta-sre group of 2|OnCallReadOnly||OnCallReadOnly")
	b.shows("tbody .unclaimed", "Admin 1/3")
	b.click("okta-sre")
	b.shows(".people li", "ana|bo")
	b.shows(".detail li:has(.chip):first-child", "OnCallclaimed by access/SreInProd 4 accounts: ledger, payments, search, shop")
	b.screenshot("opened")
	b.click("okta-sre")
	b.shows(".detail", "")

	b.click("Root")
	b.search("ANA prod")
	b.shows("tbody th", "okta-sre group of 2, with ana")
	b.search("AdministratorAccess payments")
	b.shows("tbody th button", "vendor")
	b.search("readonly dev")
	b.click("Only what is not claimed")
	b.shows("tbody th", deleted+" deleted group")

	b.shows("img", "")
	if title := b.eval("document.title + document.images.length"); title != "Who has access0" {
		t.Errorf("a name became markup: %s", title)
	}
	for _, event := range b.events {
		loads := strings.HasPrefix(event, "Network.requestWillBeSent ") && !strings.Contains(event, `"type":"Document"`) && !strings.Contains(event, `"url":"data:`)
		if loads || strings.HasPrefix(event, "Log.entryAdded") || strings.HasPrefix(event, "Runtime.exceptionThrown") {
			t.Errorf("the browser reports %s", event)
		}
	}
}

func TestPicturesOfAWholeCompany(t *testing.T) {
	if needChromium(t); *screenshots == "" {
		t.Skip("it needs -screenshots")
	}
	var page string
	synctest.Test(t, func(t *testing.T) {
		o := organisation{Cloud: awssim.New(awssim.Options{}), t: t}
		defer o.Close()
		company, err := sampleorg.Build(o.Cloud, *accounts)
		must(t, err, company.AssignByHand())
		page = o.access("--output", "html").stdout
	})
	b := openInBrowser(t, page)
	b.screenshot("company")
	b.click("Prod")
	b.click("Eu")
	b.screenshot("unit")
	b.shows("#path", "Root / Prod / Eu")
	t.Logf("the page has %d KB, and draws a unit in %s ms", len(page)/1000, b.eval(`(t => (draw(), document.body.offsetHeight, Math.round(performance.now() - t)))(performance.now())`))
}
