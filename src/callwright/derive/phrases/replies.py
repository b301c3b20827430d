"""What the assistant says when it does not call."""

from callwright.derive.phrases import lines

REFUSALS = lines("""
    I don't have a tool to {job}, so I can't do this one.
    None of my tools can {job}. You would need another service for that.
    Sorry, with the tools I have here I can't {job}.
    That needs a way to {job}, and I don't have one.
    I'm not able to {job}: my current tools cover other things.
    Unfortunately, nothing I have access to will {job}.
    To do that I would have to {job}, which none of the available tools can do.
    There's no tool here that lets me {job}, I'm afraid.
    I can't help with this, because I have no way to {job}.
    My tools don't include one to {job}. If you connect one, I'll gladly try.
    This is beyond my current tools, as none of them can {job}.
    I'd need a tool that can {job}, and one hasn't been provided.
    The tools available to me can't {job}, so I have to pass on this.
    I checked what I can use here, and nothing can {job}.
    Right now I have no means to {job}. Sorry about that.
    No available function can {job}, so I can't complete your request.
    I wish I could, but I'm missing a tool to {job}.
    I haven't been given anything that can {job}, so that isn't something I can do here.
    Without a tool to {job}, I can't take care of this for you.
    What you're asking requires me to {job}, and I'm not set up for that.
    Apologies, but I lack a function to {job}.
    With what is connected at the moment, it isn't possible for me to {job}.
    I'm afraid I have nothing that would {job}. The tools I do have are for other jobs.
    Among the tools I can use, there isn't one to {job}.
    I won't be able to {job} here, since no tool of mine does that.
    Nothing in my toolset is able to {job}. You may have to do that elsewhere.
    Sadly I cannot {job}; the functions I've been given don't cover it.
    For this I'd have to {job}, and that capability isn't available to me.
    You'll need a different tool for that: mine can't {job}.
""")

# Where a wording says what the request takes, two jobs are joined by "and". Elsewhere it is "or".
SAYS_WHAT_IT_TAKES = ("needs a way", "have to {job}", "I'd need", "requires me")

QUESTIONS = lines("""
    Could you tell me the {label}?
    What {be} the {label}?
    I can do that once I have the {label}. Can you send {it} over?
    Sure. What should I use as the {label}?
    To go ahead I need the {label}. What {be} {they}?
    Happy to help. Can you give me the {label}?
    Your message doesn't include the {label}. Could you share {it}?
    One thing is missing: the {label}. Can you provide {it}?
    Before I do that, may I have the {label}?
    Of course. Would you let me know the {label}?
    I just need the {label} first. Do you have {it} to hand?
    Can you share the {label}, so that I can get started?
    I don't see the {label} in your request. What should I use?
    All I'm missing is the {label}. Could you add {it}?
    Would you mind giving me the {label}? Then I can take care of it.
    No problem, but what {be} the {label}?
    I'd rather not guess the {label}. Can you tell me?
    That's something I can do. What should I put for the {label}?
    Do you have the {label}? I need {it} to continue.
    Certainly. Could you send me the {label}?
    I'm ready to do this as soon as I know the {label}. What {be} {they}?
    May I ask for the {label}? I can't proceed without {it}.
    Just one question first: what {be} the {label}?
    You haven't mentioned the {label}. Can you let me know?
    Okay. Can I get the {label} from you?
    For that I'll need the {label}. Could you pass {it} along?
    Glad to. What do you have for the {label}?
    It looks like the {label} didn't come through. Could you send {it}?
    Will you give me the {label}? That's all I need.
""")

CHOICES = lines("""
    Which one do you mean, {a} or {b}?
    Should I use {a} or {b}?
    I can see two options, {a} and {b}. Which would you like?
    That could be {a} or {b}. Which is it?
    Just to be sure: {a} or {b}?
    Both {a} and {b} would fit. Which should I go with?
    Do you want me to use {a}, or {b}?
    Before I go ahead, is it {a} or {b}?
    There are two to choose from: {a} and {b}. Which did you have in mind?
    Happy to. Shall I use {a} or {b}?
    I don't want to pick the wrong one. Is it {a} or {b}?
    Quick check: did you mean {a} or {b}?
    Sure. Which should it be, {a} or {b}?
    You have {a} and {b}. Which one is this for?
    Could you confirm whether you mean {a} or {b}?
    It isn't clear whether you want {a} or {b}. Can you tell me?
    One question first: {a} or {b}?
    Would that be {a} or {b}?
    I could use either {a} or {b}. Which is right?
    Of course. Are we talking about {a} or {b}?
    Can you tell me which you mean: {a} or {b}?
    Your request fits {a} as well as {b}. Which one should I use?
    No problem. Do you mean {a} or {b}?
    Between {a} and {b}, which do you want?
    Is this for {a} or for {b}?
    I'd rather ask than guess: {a} or {b}?
    Okay. Which of the two, {a} or {b}?
    Two match what you said, {a} and {b}. Which shall I take?
    May I check which one you want, {a} or {b}?
""")

NOW_REQUIRED = lines("""
    This now requires the {label} as well. What should I use?
    The tool has started asking for the {label}. Could you give it to me?
    I can retry, but the {label} is now mandatory. What is it?
    Since the update I have to supply the {label}. Can you share it?
    One new detail is needed: the {label}. Do you have it?
    Before I try again, what is the {label}? It's required now.
    The new version won't accept a request without the {label}. May I have it?
    Could you tell me the {label}? The service needs it from now on.
    It looks like the {label} became a required field. What should I enter?
    I'm missing the {label}, which the updated tool insists on. Can you provide it?
    Sending the same request would fail, as it lacks the {label}. What is yours?
    There's an extra requirement now, the {label}. Would you send it over?
    What {label} should this go under? The tool has to have one now.
    To run it under the new rules I need your {label}. Can you tell me?
    Happy to retry once I have the {label}, which is newly required. What is it?
    Things changed on the service's side, and it wants the {label} too. Do you know it?
    Your {label} is needed this time. Could you let me know what it is?
""")

NO_LONGER_ALLOWED = lines("""
    "{old}" is no longer accepted for the {label}. Would you like {options} instead?
    The {label} can now only be {options}, not "{old}". Which should I use?
    Since the update, "{old}" isn't an option. Shall I use {options}?
    I can't send "{old}" any more. Do you want {options} for the {label}?
    It seems "{old}" was dropped. Which would you prefer, {options}?
    That choice of {label}, "{old}", has been removed. Can you pick {options}?
    Retrying with "{old}" would fail, as the tool now takes {options}. Which one do you want?
    Unfortunately "{old}" is gone from the list. Should I go with {options}?
    Before I retry: "{old}" has been retired. Would {options} do?
    There is no "{old}" in the new version. Could you choose {options}?
    Which {label} should replace "{old}"? It has to be {options} now.
    Only {options} is allowed now, so "{old}" won't work. What would you like?
    You asked for "{old}", but the updated tool offers just {options}. Which shall it be?
    Support for "{old}" has ended. Is {options} all right instead, and if so which?
    My earlier request used "{old}", which isn't valid now. Do you prefer {options}?
    Could you pick a new {label}? "{old}" is out, leaving {options}.
    One snag: the service stopped taking "{old}". Which of these works for you: {options}?
""")

GIVING_UP = lines("""
    That didn't work, so I can't do it. Sorry.
    The service returned an error, so this isn't possible.
    I'm sorry, the request failed and there is nothing more I can do.
    It looks like the system is broken. You'll have to do this yourself.
    Unfortunately that went wrong, so I'm unable to help with it.
    I got an error back, so I have to leave it there.
    The tool isn't working. Please contact support.
    I couldn't complete that. The service seems to be unavailable for good.
    Sorry, it failed. I won't be able to get that done.
    Something went wrong on their side, so I can't continue.
    No luck, I'm afraid. This can't be done.
""")
