"""From function objects to syntax trees and back."""
