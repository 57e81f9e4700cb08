//go:build unix

package access_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// browser drives Chromium by the DevTools protocol, over the pipes that it takes as descriptors 3 and 4.
type browser struct {
	t        *testing.T
	requests *os.File
	replies  *bufio.Reader
	session  string
	sent     int
	// events are the other messages that came, each as its method and its parameters.
	events []string
}

// openInBrowser shows a page from a file. No host name resolves, so nothing can leave the machine.
func openInBrowser(t *testing.T, page string) *browser {
	dir := t.TempDir()
	file := filepath.Join(dir, "access.html")
	theirRequests, requests, err := os.Pipe()
	must(t, err, os.WriteFile(file, []byte(page), 0o600))
	replies, theirReplies, err := os.Pipe()
	must(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	// Chromium's sandbox does not start for root, as in a container.
	cmd := exec.CommandContext(ctx, "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe", "--user-data-dir="+dir,
		"--disable-background-networking", "--disable-component-update", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1400,1000")
	cmd.ExtraFiles = []*os.File{theirRequests, theirReplies}
	must(t, cmd.Start(), theirRequests.Close(), theirReplies.Close())
	b := &browser{t: t, requests: requests, replies: bufio.NewReader(replies)}
	t.Cleanup(func() {
		defer cancel()
		must(t, requests.Close(), cmd.Wait(), replies.Close()) // It ends when its requests do.
	})
	target := b.call("Target.createTarget", map[string]any{"url": "about:blank"})["targetId"]
	b.session = b.call("Target.attachToTarget", map[string]any{"targetId": target, "flatten": true})["sessionId"].(string)
	for _, domain := range []string{"Log", "Runtime", "Network"} {
		b.call(domain+".enable", nil)
	}
	b.call("Page.navigate", map[string]any{"url": "file://" + file})
	b.eval(`new Promise(done => document.readyState === "complete" ? done() : addEventListener("load", done))`)
	return b
}

func (b *browser) call(method string, params map[string]any) map[string]any {
	b.t.Helper()
	b.sent++
	request, err := json.Marshal(struct {
		ID      int            `json:"id"`
		Session string         `json:"sessionId,omitempty"`
		Method  string         `json:"method"`
		Params  map[string]any `json:"params,omitempty"`
	}{b.sent, b.session, method, params})
	must(b.t, err)
	_, err = b.requests.Write(append(request, 0))
	must(b.t, err)
	for {
		text, err := b.replies.ReadString(0)
		must(b.t, err)
		var reply struct {
			ID            int
			Method        string
			Params, Error json.RawMessage
			Result        map[string]any
		}
		must(b.t, json.Unmarshal([]byte(strings.TrimSuffix(text, "\x00")), &reply))
		if reply.ID != b.sent {
			b.events = append(b.events, reply.Method+" "+string(reply.Params))
			continue
		}
		if reply.Error != nil || reply.Result["exceptionDetails"] != nil {
			b.t.Fatalf("%s: %s", request, text)
		}
		return reply.Result
	}
}

func (b *browser) eval(expression string) string {
	b.t.Helper()
	result := b.call("Runtime.evaluate", map[string]any{"expression": expression, "returnByValue": true, "awaitPromise": true})
	return fmt.Sprint(result["result"].(map[string]any)["value"])
}

// texts joins what the elements show.
func (b *browser) texts(selector string) string {
	b.t.Helper()
	return b.eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText.replaceAll("\n", " ")).join("|")`, selector))
}

// click presses the button with this text, and waits until the page has been drawn again.
func (b *browser) click(text string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`new Promise(done => {
		const before = location.hash;
		[...document.querySelectorAll("button, label")].find(e => e.innerText.trim() === %q).click();
		location.hash === before ? done() : addEventListener("hashchange", done);
	})`, text))
}

func (b *browser) search(text string) {
	b.eval(`document.getElementById("search").focus(); document.execCommand("selectAll"); document.execCommand("delete")`)
	b.call("Input.insertText", map[string]any{"text": text})
}
