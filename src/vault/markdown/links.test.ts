import { expect, test } from "vitest";
import { createLinkResolver, locateLinks, tagsInText } from "./links.ts";

const linksInText = (text) => locateLinks(text).map(({ link }) => link);

test.each([
  "> ```css\n> color: #aa3300\n> ```\n#yes",
  "> ```\n> color: #aa3300\n\n#yes",
  "1. Step\n   > ~~~\n   > #no\n   > ~~~\n   #yes",
  "- a\n\t- b\n\t\t```\n\t\t#no\n\n\t\t#no\n\t\t```\n\t\t- #yes",
  "- ```\n  #no\n- #yes",
  "Text\n\n    color: #aa3300\n\n\t#no\n#yes",
  "Text\n    #yes",
  "- item\n\n    #yes\n\n      #no",
  "````\n```\n#no\n````\r\n#yes",
  "`` a ` #no\n#no `` #yes `open",
  "- `open\n- #yes `",
  '<span style="color: #aa3300">#2027 [[Plan #no]]</span> #yes #agent/definition',
])("only what stands in the text is a tag: %j", (text) => expect(tagsInText(text)).toEqual(["yes"]));

test("links are found in each form, but not in code", () => {
  const text = `![](img/a%20(1).png "t") ![[b.png|200]] [x](<c d.pdf>) <img alt="x"\n src='e.png'> [[F#part]]
[ref]: g.png
[^1]: footnote
> \`\`\`
> ![[no.png]]`;
  expect(linksInText(text)).toEqual(["img/a (1).png", "b.png", "c d.pdf", "e.png", "F", "g.png"]);
});

test("a link is read without its fragment or its escapes", () => {
  const text = `[p](<a b.pdf#page=2>) <a href="c.pdf#page=2"> <img src=d.png> [e](my\\_note.md) ![](f[1].png) [g]( g.md )
<img src="it's&amp;.png"> [u](https://x.test/u.md) [[open ] ] see [1]: no.md`;
  expect(linksInText(text)).toEqual(["a b.pdf", "c.pdf", "d.png", "my_note.md", "f[1].png", "g.md", "it's&.png"]);
});

test("a link means the file beside its note before a namesake", () => {
  const resolve = createLinkResolver(["long/er/x.png", "a/x.png", "bb/x.png"]);
  const links = ["x.png", "../a/X.png", "er/x.png", "r/x.png"];
  expect(links.map((link) => resolve(link, "bb/n"))).toEqual(["bb/x.png", "a/x.png", "long/er/x.png", undefined]);
  expect(resolve("x.png", "n")).toBe("a/x.png");
});
